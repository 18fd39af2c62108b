package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"splav/bench"
)

// variant is a workload with the options that it runs under.
type variant struct {
	bench.Workload
	label   string
	options bench.Options
	// runs, if set, marks a side check, for which Kafka is not warmed.
	runs int
}

// parseVariants reads arguments such as bulk, or bulk:codec=lz4,record-bytes=100.
func parseVariants(arguments []string, common bench.Options) (variants []variant, err error) {
	if len(arguments) == 0 {
		for _, workload := range bench.Workloads() {
			arguments = append(arguments, workload.Name)
		}
	}
	for _, argument := range arguments {
		name, assignments, _ := strings.Cut(argument, ":")
		v := variant{Workload: bench.JavaTools(), label: argument}
		if name != v.Name {
			found, err := bench.Select([]string{name})
			if err != nil {
				return nil, err
			}
			v.Workload = found[0]
		}
		flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
		v.options.AddFlags(flags)
		v.options = common
		flags.IntVar(&v.runs, "runs", 0, "")
		for assignment := range strings.FieldsFuncSeq(assignments, func(r rune) bool { return r == ',' }) {
			option, value, _ := strings.Cut(assignment, "=")
			if err := flags.Set(option, value); err != nil {
				return nil, fmt.Errorf("%s: %w", argument, err)
			}
		}
		if err := v.options.Validate(); err != nil {
			return nil, fmt.Errorf("%s: %w", argument, err)
		}
		variants = append(variants, v)
	}
	return variants, nil
}
