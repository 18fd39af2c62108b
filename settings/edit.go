package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Edit is one step of an IncrementalAlterConfigs request.
type Edit struct {
	Name  string
	Op    kmsg.IncrementalAlterConfigOp
	Value string
}

// Edited returns what is set on a resource after some edits. Whether the result
// is valid is for Topic, With or Group to say.
func Edited(kind kmsg.ConfigResourceType, set map[string]string, edits []Edit) (map[string]string, error) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return edited(topicTable, set, edits)
	case kmsg.ConfigResourceTypeBroker:
		return edited(brokerTable, set, edits)
	default:
		return edited(groupTable, set, edits)
	}
}

func edited[T any](table []row[T], set map[string]string, edits []Edit) (map[string]string, error) {
	next := map[string]string{}
	maps.Copy(next, set)
	for _, edit := range edits {
		r, known := find(table, edit.Name)
		text := edit.Value
		switch edit.Op {
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(next, edit.Name)
			continue
		case kmsg.IncrementalAlterConfigOpSet:
		case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
			if r.value.kind != kmsg.ConfigTypeList {
				return nil, fmt.Errorf("%w: %.100q is not a list, so nothing can be appended or subtracted", kerr.InvalidConfig, edit.Name)
			}
			old, isSet := next[edit.Name]
			if !isSet {
				old = r.initial
			}
			text = editedList(old, edit)
		default:
			return nil, fmt.Errorf("%w: %d is not an operation on a config", kerr.InvalidRequest, edit.Op)
		}
		if known {
			if canonical, err := r.apply(new(T), text); err == nil {
				text = canonical
			}
		}
		next[edit.Name] = text
	}
	return next, nil
}

func editedList(old string, edit Edit) string {
	items, given := splitList(old), splitList(edit.Value)
	present := map[string]bool{}
	if edit.Op == kmsg.IncrementalAlterConfigOpAppend {
		items = append(items, given...)
	} else {
		for _, item := range given {
			present[item] = true
		}
	}
	return strings.Join(slices.DeleteFunc(items, func(item string) bool {
		drop := present[item]
		present[item] = true
		return drop
	}), ",")
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
