package avro

import (
	"maps"
	"slices"
	"strings"

	"splav/schema/format"
)

var (
	typeOrder  = []string{"type", "name", "namespace", "doc", "fields", "symbols", "items", "values", "size", "default"}
	fieldOrder = []string{"name", "type", "doc", "default", "order"}
	primitives = []string{"null", "boolean", "int", "long", "float", "double", "string", "bytes"}
)

// canonical spells a valid schema in one way. Unlike Avro's Parsing Canonical
// Form, it keeps defaults, docs, aliases and properties.
func canonical(document any) string {
	var p printer
	p.schema(document, "")
	return p.String()
}

type printer struct{ strings.Builder }

// split resolves a name that appears within a namespace.
func split(name, enclosing string) (namespace, short string) {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[:dot], name[dot+1:]
	}
	return enclosing, name
}

// declared is the name of the record, enum or fixed that an object defines.
func declared(object map[string]any, enclosing string) (namespace, short string, named bool) {
	switch object["type"] {
	case "record", "error", "enum", "fixed":
		if own, ok := object["namespace"].(string); ok {
			enclosing = own
		}
		name, _ := object["name"].(string)
		namespace, short = split(name, enclosing)
		return namespace, short, true
	}
	return enclosing, "", false
}

func (p *printer) schema(node any, enclosing string) {
	switch node := node.(type) {
	case string:
		if namespace, short := split(node, enclosing); namespace == enclosing && !slices.Contains(primitives, short) {
			node = short
		}
		p.WriteString(format.WriteJSON(node))
	case []any:
		p.list(node, enclosing, p.schema)
	case map[string]any:
		if len(node) == 1 {
			p.schema(node["type"], enclosing)
			return
		}
		namespace, short, named := declared(node, enclosing)
		if named {
			node = maps.Clone(node)
			if node["name"], node["namespace"] = short, namespace; namespace == enclosing {
				delete(node, "namespace")
			}
		}
		p.object(node, typeOrder, namespace)
	default:
		p.WriteString(format.WriteJSON(node))
	}
}

func (p *printer) field(node any, enclosing string) {
	if object, ok := node.(map[string]any); ok {
		p.object(object, fieldOrder, enclosing)
	} else {
		p.WriteString(format.WriteJSON(node))
	}
}

func (p *printer) list(items []any, enclosing string, each func(any, string)) {
	p.WriteByte('[')
	for i, item := range items {
		if i > 0 {
			p.WriteByte(',')
		}
		each(item, enclosing)
	}
	p.WriteByte(']')
}

func (p *printer) object(object map[string]any, order []string, namespace string) {
	rank := func(key string) int { return (slices.Index(order, key) + len(order) + 1) % (len(order) + 1) }
	keys := slices.Sorted(maps.Keys(object))
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	kind, _ := object["type"].(string)
	p.WriteByte('{')
	for i, key := range keys {
		if i > 0 {
			p.WriteByte(',')
		}
		p.WriteString(format.WriteJSON(key) + ":")
		switch fields, isList := object[key].([]any); {
		case key == "fields" && isList && (kind == "record" || kind == "error"):
			p.list(fields, namespace, p.field)
		case key == "type", key == "items" && kind == "array", key == "values" && kind == "map":
			p.schema(object[key], namespace)
		default:
			p.WriteString(format.WriteJSON(object[key]))
		}
	}
	p.WriteByte('}')
}
