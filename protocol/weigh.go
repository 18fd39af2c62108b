package protocol

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// What Go's smallest map takes, and each entry of a larger one. kmsg keeps unknown tagged fields in maps.
const (
	mapBytes      = 336
	mapEntryBytes = 64
)

// weigh is about how much memory a decoded request takes.
func weigh(request kmsg.Request) int { return referencedBytes(reflect.ValueOf(request)) }

func referencedBytes(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Map:
		if !v.IsNil() {
			return max(mapBytes, v.Len()*mapEntryBytes)
		}
	case reflect.Pointer:
		if !v.IsNil() {
			return int(v.Type().Elem().Size()) + referencedBytes(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += referencedBytes(v.Field(i))
		}
	case reflect.Slice:
		element := v.Type().Elem()
		bytes = v.Len() * int(element.Size())
		if kind := element.Kind(); kind == reflect.Struct || kind == reflect.String {
			for i := range v.Len() {
				bytes += referencedBytes(v.Index(i))
			}
		}
	}
	return bytes
}
