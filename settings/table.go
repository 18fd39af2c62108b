// Package settings declares every broker setting and topic config once, under
// Kafka's name. Parsing, validation, DescribeConfigs and the reference page all
// come from these tables.
package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Forever stands for every duration too long for time.Duration, such as Kafka's
// 9223372036854775807 ms. Compare with it; adding another duration overflows.
const Forever = time.Duration(math.MaxInt64)

// maxValueBytes bounds what one value can add to the cluster's metadata.
const maxValueBytes = math.MaxInt16

// A row declares one setting of the struct T.
type row[T any] struct {
	name    string
	initial string // the default; empty means unset, except for a list
	value   value[T]
	doc     string
}

// A value knows one setting's type and range, and where it is stored.
type value[T any] struct {
	kind    kmsg.ConfigType
	allowed string
	// set checks text and stores it, and returns it as Kafka would print it.
	set func(into *T, text string) (string, error)
	// inert settings are checked and reported, and change nothing.
	inert bool
}

func (r row[T]) apply(into *T, text string) (string, error) {
	if len(text) > maxValueBytes {
		return "", fmt.Errorf("the value of %s is longer than %d bytes", r.name, maxValueBytes)
	}
	canonical, err := r.value.set(into, strings.TrimSpace(text))
	if err != nil {
		return "", fmt.Errorf("invalid value %.100q for %s: %w", text, r.name, err)
	}
	return canonical, nil
}

func (r row[T]) hasDefault() bool {
	return r.initial != "" || r.value.kind == kmsg.ConfigTypeList
}

func find[T any](table []row[T], name string) (row[T], bool) {
	i := slices.IndexFunc(table, func(r row[T]) bool { return r.name == name })
	if i < 0 {
		return row[T]{}, false
	}
	return table[i], true
}

func defaults[T any](table []row[T]) (filled T) {
	for _, r := range table {
		if !r.hasDefault() {
			continue
		}
		if _, err := r.apply(&filled, r.initial); err != nil {
			panic(err)
		}
	}
	return filled
}

// The constructors below take a nil store for an inert setting.

func whole[T any](kind kmsg.ConfigType, least, most int64, store func(*T, int64)) value[T] {
	allowed := fmt.Sprintf("%d to %d", least, most)
	if most == math.MaxInt64 {
		allowed = fmt.Sprintf("%d or more", least)
	}
	return value[T]{kind: kind, allowed: allowed, inert: store == nil, set: func(into *T, text string) (string, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < least || n > most {
			return "", fmt.Errorf("want a whole number, %s", allowed)
		}
		if store != nil {
			store(into, n)
		}
		return strconv.FormatInt(n, 10), nil
	}}
}

func integer[T any](least int64, store func(*T, int64)) value[T] {
	return whole(kmsg.ConfigTypeInt, least, math.MaxInt32, store)
}

func long[T any](least int64, store func(*T, int64)) value[T] {
	return whole(kmsg.ConfigTypeLong, least, math.MaxInt64, store)
}

func millis(n int64) time.Duration {
	if n > int64(Forever/time.Millisecond) {
		return Forever
	}
	return time.Duration(n) * time.Millisecond
}

func boolean[T any](store func(*T, bool)) value[T] {
	return value[T]{kind: kmsg.ConfigTypeBoolean, allowed: "true, false", inert: store == nil, set: func(into *T, text string) (string, error) {
		text = strings.ToLower(text)
		if text != "true" && text != "false" {
			return "", errors.New("want true or false")
		}
		if store != nil {
			store(into, text == "true")
		}
		return text, nil
	}}
}

// always is a switch whose other position asks for what splav does not do.
func always[T any](position bool, why string) value[T] {
	want := strconv.FormatBool(position)
	return value[T]{kind: kmsg.ConfigTypeBoolean, allowed: want, set: func(_ *T, text string) (string, error) {
		if !strings.EqualFold(text, want) {
			return "", fmt.Errorf("want %s: %s", want, why)
		}
		return want, nil
	}}
}

func ratio[T any](store func(*T, float64)) value[T] {
	return value[T]{kind: kmsg.ConfigTypeDouble, allowed: "0 to 1", inert: store == nil, set: func(into *T, text string) (string, error) {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || f < 0 || f > 1 {
			return "", errors.New("want a number from 0 to 1, such as 0.5")
		}
		if store != nil {
			store(into, f)
		}
		if f == math.Trunc(f) {
			return strconv.FormatFloat(f, 'f', 1, 64), nil
		}
		return strconv.FormatFloat(f, 'f', -1, 64), nil
	}}
}

// unlimitedRate is the greatest float64, as Kafka prints it.
const unlimitedRate = "1.7976931348623157E308"

func rate[T any](store func(*T, float64)) value[T] {
	return value[T]{kind: kmsg.ConfigTypeDouble, allowed: "1 or more", set: func(into *T, text string) (string, error) {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) || f < 1 {
			return "", errors.New("want a number, 1 or more")
		}
		store(into, f)
		return strconv.FormatFloat(f, 'G', -1, 64), nil
	}}
}

func oneOf[T any](choices []string, store func(*T, string)) value[T] {
	allowed := strings.Join(choices, ", ")
	return value[T]{kind: kmsg.ConfigTypeString, allowed: allowed, inert: store == nil, set: func(into *T, text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("want one of %s", allowed)
		}
		if store != nil {
			store(into, text)
		}
		return text, nil
	}}
}

func list[T any](allowed string, valid func(item string) bool, store func(*T, []string)) value[T] {
	return value[T]{kind: kmsg.ConfigTypeList, allowed: allowed, inert: store == nil, set: func(into *T, text string) (string, error) {
		var items []string
		if text != "" {
			items = strings.Split(text, ",")
		}
		for i := range items {
			if items[i] = strings.TrimSpace(items[i]); !valid(items[i]) {
				return "", fmt.Errorf("want %s", allowed)
			}
		}
		if store != nil {
			store(into, items)
		}
		return strings.Join(items, ","), nil
	}}
}
