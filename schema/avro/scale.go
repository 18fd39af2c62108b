package avro

import (
	"fmt"

	"splav/schema/format"
)

const (
	// maxValues bounds the smallest datum of a type, and all defaults together.
	maxValues = 1 << 20
	// maxEmptyValues bounds what a datum of no bytes may decode to.
	maxEmptyValues = 64
)

// weight describes what a type expands to. A record that holds another twice
// doubles it, so a few lines of schema can describe billions of values.
type weight struct {
	least int64 // values in the smallest datum
	inner int64 // the largest such count among the types within
	empty bool  // it takes no bytes
}

// scale weighs schemas before the parser sees them, since that expands defaults.
type scale struct {
	named    map[string]weight
	heaviest int64
	defaults int64
	// hollow says that decoding could yield far more values than there are bytes.
	hollow bool
}

func (s *scale) admit(document any) error {
	if s.weigh(document, ""); max(s.heaviest, s.defaults) > maxValues {
		return fmt.Errorf("the schema's records or defaults expand to more than %d values", maxValues)
	}
	return nil
}

func (s *scale) weigh(node any, enclosing string) weight {
	switch node := node.(type) {
	case string:
		namespace, short := split(node, enclosing)
		for _, name := range []string{namespace + "." + short, "." + short} {
			if w, ok := s.named[name]; ok {
				return w
			}
		}
		return weight{1, 1, node == "null"}
	case []any:
		union := weight{least: 1}
		for _, branch := range node {
			union.inner = max(union.inner, s.weigh(branch, enclosing).inner)
		}
		return union
	case map[string]any:
		namespace, short, named := declared(node, enclosing)
		w := s.weighObject(node, namespace)
		if named {
			s.named[namespace+"."+short] = w
		}
		return w
	}
	return weight{1, 1, false}
}

func (s *scale) weighObject(object map[string]any, namespace string) weight {
	switch object["type"] {
	case "record", "error":
		fields, _ := object["fields"].([]any)
		return s.weighRecord(fields, namespace)
	case "array":
		item := s.weigh(object["items"], namespace)
		s.hollow = s.hollow || item.empty
		return weight{1, item.inner, false}
	case "map":
		return weight{1, s.weigh(object["values"], namespace).inner, false}
	case "fixed":
		return weight{1, 1, fmt.Sprint(object["size"]) == "0"}
	}
	return s.weigh(object["type"], namespace)
}

func (s *scale) weighRecord(fields []any, namespace string) weight {
	record := weight{1, 1, true}
	for _, node := range fields {
		field, _ := node.(map[string]any)
		w := s.weigh(field, namespace)
		// Each object in a default may be a record that its own defaults fill.
		var filled int64
		_ = format.Walk(field["default"], func(value any, _ int) error {
			if _, isObject := value.(map[string]any); isObject {
				filled += w.inner
			}
			return nil
		})
		s.defaults = min(s.defaults+filled, maxValues+1)
		record.least = min(record.least+max(w.least, filled), maxValues+1)
		record.inner, record.empty = max(record.inner, w.inner, record.least), record.empty && w.empty
	}
	s.heaviest = max(s.heaviest, record.least)
	s.hollow = s.hollow || record.empty && record.least > maxEmptyValues
	return record
}
