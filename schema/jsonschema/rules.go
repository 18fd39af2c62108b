package jsonschema

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"splav/schema/format"
)

// keywords compares what two schemas say themselves, apart from their combinations.
func (c *comparison) keywords(r, w *node) *format.Conflict {
	for _, name := range types(w) {
		if !allowsType(r, name) {
			return conflictAt(r, "the writer allows the type %s, and the reader does not", name)
		}
		var conflict *format.Conflict
		switch name {
		case "string":
			conflict = stringRules(r, w)
		case "number", "integer":
			conflict = numberRules(r, w)
		case "array":
			conflict = c.arrayRules(r, w)
		case "object":
			conflict = cmp.Or(c.propertyRules(r, w), c.objectRules(r, w))
		}
		if conflict != nil {
			return conflict
		}
	}
	return cmp.Or(c.valueRules(r, w), c.conditionRules(r, w))
}

func stricter(r *node, keyword string) *format.Conflict {
	return conflictAt(r, "the reader's %s is new or stricter", keyword)
}

func (c *comparison) valueRules(r, w *node) *format.Conflict {
	written, finite := values(w)
	allowed, limited := values(r)
	c.steps += len(written) + len(allowed)
	if !limited {
		return nil
	}
	if !finite {
		return stricter(r, "enum or const")
	}
	set := valueSet(allowed)
	for _, value := range written {
		if text := format.WriteJSON(value); !set[text] && allowsType(w, typeOf(value)) {
			return conflictAt(r, "the writer allows the value %s, and the reader's enum or const does not", text)
		}
	}
	return nil
}

func (c *comparison) conditionRules(r, w *node) *format.Conflict {
	if r.Not != nil && (w.Not == nil || c.covers(w.Not, r.Not) != nil) {
		return stricter(r, "not")
	}
	if r.If == nil {
		return nil
	}
	if w.If == nil || c.covers(r.If, w.If) != nil || c.covers(w.If, r.If) != nil {
		return conflictAt(r, "the reader's if is new or different")
	}
	return cmp.Or(c.covers(r.Then, w.Then), c.covers(r.Else, w.Else))
}

func countRules(r *node, noun string, readMin, writtenMin, readMax, writtenMax *int) *format.Conflict {
	switch {
	case readMin != nil && *readMin > *cmp.Or(writtenMin, new(0)):
		return stricter(r, "min"+noun)
	case readMax != nil && (writtenMax == nil || *writtenMax > *readMax):
		return stricter(r, "max"+noun)
	}
	return nil
}

// stringRules leaves out format, which most validators take for a comment.
func stringRules(r, w *node) *format.Conflict {
	if r.Pattern != nil && (w.Pattern == nil || w.Pattern.String() != r.Pattern.String()) {
		return conflictAt(r, "the reader's pattern is new or different")
	}
	return countRules(r, "Length", r.MinLength, w.MinLength, r.MaxLength, w.MaxLength)
}

func numberRules(r, w *node) *format.Conflict {
	// beyond reports whether a bound lies further in a direction than the limit, by at least margin.
	beyond := func(bound, limit *big.Rat, direction, margin int) bool {
		return bound != nil && bound.Cmp(limit)*direction >= margin
	}
	for _, rule := range []struct {
		keyword                     string
		limit, inclusive, exclusive *big.Rat
		inwards, margin             int
	}{
		{"minimum", r.Minimum, w.Minimum, w.ExclusiveMinimum, 1, 0},
		{"exclusiveMinimum", r.ExclusiveMinimum, w.Minimum, w.ExclusiveMinimum, 1, 1},
		{"maximum", r.Maximum, w.Maximum, w.ExclusiveMaximum, -1, 0},
		{"exclusiveMaximum", r.ExclusiveMaximum, w.Maximum, w.ExclusiveMaximum, -1, 1},
	} {
		if rule.limit != nil && !beyond(rule.inclusive, rule.limit, rule.inwards, rule.margin) && !beyond(rule.exclusive, rule.limit, rule.inwards, 0) {
			return stricter(r, rule.keyword)
		}
	}
	if r.MultipleOf != nil && (w.MultipleOf == nil || !new(big.Rat).Quo(w.MultipleOf, r.MultipleOf).IsInt()) {
		return stricter(r, "multipleOf")
	}
	return nil
}

func (c *comparison) arrayRules(r, w *node) *format.Conflict {
	readPrefix, readRest := items(r)
	writtenPrefix, writtenRest := items(w)
	at := func(i int, prefix []*node, rest *node) *node {
		if i < len(prefix) {
			return prefix[i]
		}
		return rest
	}
	for i := range max(len(readPrefix), len(writtenPrefix)) + 1 {
		if conflict := c.covers(at(i, readPrefix, readRest), at(i, writtenPrefix, writtenRest)); conflict != nil {
			return conflict
		}
	}
	switch {
	case r.UniqueItems && !w.UniqueItems:
		return stricter(r, "uniqueItems")
	case r.Contains != nil && (w.Contains == nil || c.covers(r.Contains, w.Contains) != nil || r.MaxContains != nil && c.covers(w.Contains, r.Contains) != nil):
		return stricter(r, "contains")
	case combines(r) && c.covers(r.UnevaluatedItems, w.UnevaluatedItems) != nil:
		return stricter(r, "unevaluatedItems")
	}
	return cmp.Or(countRules(r, "Items", r.MinItems, w.MinItems, r.MaxItems, w.MaxItems),
		countRules(r, "Contains", cmp.Or(r.MinContains, new(1)), cmp.Or(w.MinContains, new(1)), r.MaxContains, w.MaxContains))
}

// governing lists the schemas that a property's value must satisfy.
func (c *comparison) governing(n *node, name string) []*node {
	var found []*node
	if declared := n.Properties[name]; declared != nil {
		found = append(found, declared)
	}
	c.steps += len(n.PatternProperties)
	for pattern, matched := range n.PatternProperties {
		if !c.exhausted() && pattern.MatchString(name) {
			found = append(found, matched)
		}
	}
	if found == nil {
		found = append(found, otherProperties(n))
	}
	return found
}

func (c *comparison) propertyRules(r, w *node) *format.Conflict {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Properties)), maps.Keys(w.Properties))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		written := c.governing(w, name)
		for _, read := range c.governing(r, name) {
			if slices.ContainsFunc(written, func(w *node) bool { return c.covers(read, w) == nil }) {
				continue
			}
			switch {
			case r.Properties[name] == nil && isBool(read, false):
				return conflictAt(r, "the writer has the property %q, and the reader allows no additional properties", name)
			case w.Properties[name] == nil && written[0] == nil:
				return conflictAt(read, `the property %q is new, and the writer allows any value under that name, as it lacks "additionalProperties": false`, name)
			}
			return c.covers(read, written[0])
		}
		if r.UnevaluatedProperties != nil && combines(r) && r.Properties[name] == nil {
			return conflictAt(r, "the writer has the property %q, which the reader leaves to unevaluatedProperties", name)
		}
	}
	return c.undeclaredRules(r, w)
}

// undeclaredRules covers the names that neither schema lists.
func (c *comparison) undeclaredRules(r, w *node) *format.Conflict {
	read, written := byPattern(r), byPattern(w)
	c.steps += len(read) + len(written)
	for _, pattern := range slices.Sorted(maps.Keys(read)) {
		sources := []*node{written[pattern]}
		if written[pattern] == nil { // any name of the writer's might match
			sources = append(slices.Collect(maps.Values(written)), otherProperties(w))
		}
		if slices.ContainsFunc(sources, func(source *node) bool { return c.covers(read[pattern], source) != nil }) {
			return stricter(r, "patternProperties for "+pattern)
		}
	}
	for _, pattern := range slices.Sorted(maps.Keys(written)) {
		if read[pattern] == nil && c.covers(otherProperties(r), written[pattern]) != nil {
			return conflictAt(r, "the writer has patternProperties for %s, which the reader's additionalProperties does not allow", pattern)
		}
	}
	if c.covers(otherProperties(r), otherProperties(w)) != nil {
		return stricter(r, "additionalProperties")
	}
	return nil
}

func byPattern(n *node) map[string]*node {
	found := map[string]*node{}
	for pattern, matched := range n.PatternProperties {
		found[pattern.String()] = matched
	}
	return found
}

func (c *comparison) objectRules(r, w *node) *format.Conflict {
	for _, name := range c.missing(r.Required, w.Required) {
		// As in Confluent's registry, a default stands in for a missing property.
		if declared := r.Properties[name]; declared == nil || declared.Default == nil {
			return conflictAt(r, "the reader requires the property %q, which has no default and which the writer may leave out", name)
		}
	}
	writtenNames, writtenSchemas := dependentRequired(w), dependentSchemas(w)
	c.steps += len(writtenNames)
	for name, needed := range dependentRequired(r) {
		if len(c.missing(c.missing(needed, writtenNames[name]), w.Required)) > 0 {
			return stricter(r, "dependency of "+name)
		}
	}
	for name, needed := range dependentSchemas(r) {
		if c.covers(needed, writtenSchemas[name]) != nil {
			return stricter(r, "dependency of "+name)
		}
	}
	switch {
	case c.covers(r.PropertyNames, w.PropertyNames) != nil:
		return stricter(r, "propertyNames")
	case combines(r) && c.covers(r.UnevaluatedProperties, w.UnevaluatedProperties) != nil:
		return stricter(r, "unevaluatedProperties")
	}
	return countRules(r, "Properties", r.MinProperties, w.MinProperties, r.MaxProperties, w.MaxProperties)
}

func (c *comparison) missing(wanted, given []string) []string {
	if c.steps += 1 + len(wanted) + len(given); len(wanted) == 0 || c.exhausted() {
		return nil
	}
	given = slices.Sorted(slices.Values(given))
	return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
		_, found := slices.BinarySearch(given, name)
		return found
	})
}
