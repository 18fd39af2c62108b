package jsonschema

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"

	"splav/schema/format"
)

// These functions read keywords in one way, whichever draft spelled them.

var (
	anything = &node{Bool: new(true)}
	nothing  = &node{Bool: new(false)}
)

// subschema reads a keyword that is absent, a boolean or a schema.
func subschema(keyword any) *node {
	if keyword == false {
		return nothing
	}
	n, _ := keyword.(*node)
	return n
}

// conjuncts are the other schemas that a value must satisfy too.
func conjuncts(n *node) []*node {
	parts := append([]*node{n.Ref, n.RecursiveRef}, n.AllOf...)
	if n.DynamicRef != nil {
		parts = append(parts, n.DynamicRef.Ref)
	}
	return slices.DeleteFunc(parts, func(part *node) bool { return part == nil })
}

// combines reports whether other schemas apply to the same value.
func combines(n *node) bool {
	return len(conjuncts(n))+len(n.AnyOf)+len(n.OneOf)+len(n.DependentSchemas) > 0 || n.If != nil
}

func items(n *node) (prefix []*node, rest *node) {
	switch old := n.Items.(type) {
	case *node:
		return nil, old
	case []*node:
		prefix, rest = old, subschema(n.AdditionalItems)
	default:
		prefix, rest = n.PrefixItems, n.Items2020
	}
	if rest == nil && !combines(n) {
		rest = n.UnevaluatedItems
	}
	return prefix, rest
}

func otherProperties(n *node) *node {
	if n.AdditionalProperties == nil && !combines(n) {
		return n.UnevaluatedProperties
	}
	return subschema(n.AdditionalProperties)
}

func dependentSchemas(n *node) map[string]*node { return dependencies(n, n.DependentSchemas) }

func dependentRequired(n *node) map[string][]string { return dependencies(n, n.DependentRequired) }

func dependencies[T *node | []string](n *node, modern map[string]T) map[string]T {
	found := map[string]T{}
	maps.Copy(found, modern)
	for name, dependency := range n.Dependencies {
		if dependency, ok := dependency.(T); ok {
			found[name] = dependency
		}
	}
	return found
}

func formatName(n *node) string {
	if n.Format == nil {
		return ""
	}
	return n.Format.Name
}

// values lists all that a schema allows, if it has const or enum.
func values(n *node) (listed []any, finite bool) {
	switch {
	case n.Const != nil:
		return []any{*n.Const}, true
	case n.Enum != nil:
		return n.Enum.Values, true
	}
	return nil, false
}

func types(n *node) []string {
	listed, finite := values(n)
	if !finite && n.Types == nil {
		return []string{"object", "array", "string", "number", "boolean", "null"}
	} else if !finite {
		return n.Types.ToStrings()
	}
	var names []string
	for _, value := range listed {
		if name := typeOf(value); !slices.Contains(names, name) && allowsType(n, name) {
			names = append(names, name)
		}
	}
	return names
}

func allowsType(n *node, name string) bool {
	if n.Types == nil {
		return true
	}
	names := n.Types.ToStrings()
	return slices.Contains(names, name) || name == "integer" && slices.Contains(names, "number")
}

func typeOf(value any) string {
	switch value := value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		if exact, ok := new(big.Rat).SetString(string(value)); ok && exact.IsInt() {
			return "integer"
		}
		return "number"
	}
	return "null"
}

func valueSet(listed []any) map[string]bool {
	set := make(map[string]bool, len(listed))
	for _, value := range listed {
		set[format.WriteJSON(value)] = true
	}
	return set
}
