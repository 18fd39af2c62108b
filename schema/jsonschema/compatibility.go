package jsonschema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"splav/schema/format"
)

// A comparison gives up, and refuses, past these.
const maxSteps, maxDescent = 2_000_000, 2_000

// Reads holds if every value that is valid for the writer is shown to be valid
// for the reader. What cannot be shown keyword by keyword is a conflict.
func (s *schema) Reads(other format.Schema) *format.Conflict {
	c := comparison{verdicts: map[pair]*format.Conflict{}}
	conflict := c.covers(s.root, other.(*schema).root)
	if c.exhausted() {
		return format.Conflictf("#", "the schemas are too intricate to compare within %d steps and %d levels", maxSteps, maxDescent)
	}
	return conflict
}

type pair struct{ reader, writer *node }

type comparison struct {
	// verdicts takes a pair that is being compared for compatible, which ends recursion.
	verdicts map[pair]*format.Conflict
	// assumed lists the compatible pairs in order, so that those can be forgotten
	// that rested on a pair that then failed.
	assumed        []pair
	steps, descent int
}

func (c *comparison) exhausted() bool { return c.steps > maxSteps }

// enter charges a level of recursion. The caller leaves it, whatever the result.
func (c *comparison) enter() bool {
	c.steps++
	if c.descent++; c.descent > maxDescent {
		c.steps = maxSteps + 1
	}
	return !c.exhausted()
}

func (c *comparison) leave() { c.descent-- }

var gaveUp = &format.Conflict{}

func conflictAt(n *node, rule string, args ...any) *format.Conflict {
	return format.Conflictf(cmp.Or(strings.TrimPrefix(n.Location, base), "#"), rule, args...)
}

func isBool(n *node, value bool) bool { return n.Bool != nil && *n.Bool == value }

// covers takes nil for the schema that allows anything.
func (c *comparison) covers(r, w *node) *format.Conflict {
	defer c.leave()
	if !c.enter() {
		return gaveUp
	}
	r, w = cmp.Or(r, anything), cmp.Or(w, anything)
	if isBool(r, true) || isBool(w, false) {
		return nil
	}
	p := pair{r, w}
	if verdict, known := c.verdicts[p]; known {
		return verdict
	}
	mark := len(c.assumed)
	c.verdicts[p], c.assumed = nil, append(c.assumed, p)
	conflict := c.compare(r, w)
	if conflict != nil {
		for _, tainted := range c.assumed[mark:] {
			delete(c.verdicts, tainted)
		}
		c.verdicts[p], c.assumed = conflict, c.assumed[:mark]
	}
	return conflict
}

func (c *comparison) compare(r, w *node) *format.Conflict {
	if isBool(r, false) {
		return conflictAt(cmp.Or(located(r), w), "the reader allows no value here, and the writer does")
	}
	for _, part := range conjuncts(r) {
		if conflict := c.covers(part, w); conflict != nil {
			return conflict
		}
	}
	for _, choices := range [][]*node{r.AnyOf, r.OneOf} {
		if len(choices) == 0 {
			continue
		}
		if conflict := c.holds(w, func(w *node) *format.Conflict { return c.chooses(r, choices, w) }); conflict != nil {
			return conflict
		}
	}
	return c.holds(w, func(w *node) *format.Conflict { return c.keywords(r, w) })
}

func located(n *node) *node {
	if n.Location == "" {
		return nil
	}
	return n
}

// holds shows something of all the writer's values: from its own keywords, from
// one schema that they also satisfy, or from each of its alternatives.
func (c *comparison) holds(w *node, test func(*node) *format.Conflict) *format.Conflict {
	if !combines(w) {
		return test(w)
	}
	verdicts := map[*node]*format.Conflict{}
	var visit func(*node) *format.Conflict
	visit = func(w *node) *format.Conflict {
		defer c.leave()
		if !c.enter() {
			return gaveUp
		}
		if verdict, known := verdicts[w]; known || isBool(w, false) {
			return verdict
		}
		verdicts[w] = test(w) // which is all that a part that leads back here can show
		verdicts[w] = throughParts(w, verdicts[w], visit)
		return verdicts[w]
	}
	return visit(w)
}

func throughParts(w *node, conflict *format.Conflict, visit func(*node) *format.Conflict) *format.Conflict {
	for _, part := range conjuncts(w) {
		if conflict != nil {
			conflict = visit(part)
		}
	}
	for _, choices := range [][]*node{w.AnyOf, w.OneOf} {
		if conflict == nil {
			break
		}
		for _, choice := range choices {
			if conflict = visit(choice); conflict != nil {
				break
			}
		}
	}
	return conflict
}

// chooses finds one of the reader's alternatives for the writer, or for each of its types.
func (c *comparison) chooses(r *node, choices []*node, w *node) *format.Conflict {
	fits := func(w *node) bool {
		return slices.ContainsFunc(choices, func(choice *node) bool { return c.covers(choice, w) == nil })
	}
	if fits(w) {
		return nil
	}
	names := types(w)
	for _, name := range names {
		narrowed := *w
		narrowed.Types = new(jsonschema.Types)
		narrowed.Types.Add(name)
		c.steps += 50 // a copy is as large as many verdicts
		if len(names) > 1 && fits(&narrowed) {
			continue
		}
		// The only alternative of that type, if there is one, has the better explanation.
		alike := slices.DeleteFunc(slices.Clone(choices), func(choice *node) bool { return !allowsType(choice, name) })
		if len(alike) == 1 {
			if conflict := c.covers(alike[0], w); conflict != nil {
				return conflict
			}
		}
		return conflictAt(r, "no alternative of the reader allows every %s that the writer does", name)
	}
	return nil
}
