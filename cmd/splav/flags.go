package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableAnnotation overrides the name of a flag's variable; "" gives it none.
const variableAnnotation = "variable"

func variableFor(flag *pflag.Flag) string {
	if names, overridden := flag.Annotations[variableAnnotation]; overridden {
		return names[0]
	}
	if _, cobras := flag.Annotations[cobra.FlagSetByCobraAnnotation]; cobras {
		return ""
	}
	return "SPLAV_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func setVariable(cmd *cobra.Command, flag, variable string) {
	cmd.Flags().Lookup(flag).Annotations = map[string][]string{variableAnnotation: {variable}}
}

// applyEnvironment fills in flags that were not given from their variables. The
// values of a repeatable key=value flag add up, with the command line last.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := variableFor(flag)
		text := os.Getenv(variable)
		if text == "" || err != nil {
			return
		}
		if repeatable, ok := flag.Value.(pflag.SliceValue); ok && flag.Value.Type() == "stringArray" {
			err = repeatable.Replace(append(strings.Fields(text), repeatable.GetSlice()...))
		} else if !flag.Changed {
			err = flags.Set(flag.Name, text)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", variable, err)
		}
	})
	return err
}

// addExecuteFlag adds the flag that turns a plan into action. It has no
// variable, which could be left set and forgotten.
func addExecuteFlag(cmd *cobra.Command) *bool {
	execute := cmd.Flags().Bool("execute", false, "carry the plan out; without this, only show it")
	setVariable(cmd, "execute", "")
	return execute
}

const executeHint = "Nothing was changed. Add --execute to do this."

// parseAssignments reads repeated --set flags; the last value of a name wins.
func parseAssignments(assignments []string) (map[string]string, error) {
	values := make(map[string]string, len(assignments))
	for _, assignment := range assignments {
		name, value, found := strings.Cut(assignment, "=")
		if !found {
			return nil, fmt.Errorf("--set %q: want NAME=VALUE", assignment)
		}
		values[strings.TrimSpace(name)] = value
	}
	return values, nil
}

// separator reads a --key-separator. A tab is hard to type, so \t stands for it.
func separator(text string) []byte {
	return []byte(strings.ReplaceAll(text, `\t`, "\t"))
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
		return cmd.RunE(cmd, words) // the flag is unknown because the command is
	}
	invalid, aboutValue := errors.AsType[*pflag.InvalidValueError](err)
	if malformed, numeric := errors.AsType[*strconv.NumError](err); aboutValue && numeric {
		problem := "want a whole number"
		switch {
		case errors.Is(err, strconv.ErrRange):
			problem = "the number is out of range"
		case malformed.Func == "ParseUint":
			problem += ", 0 or more"
		case malformed.Func == "ParseBool":
			problem = "want true or false"
		}
		err = fmt.Errorf("--%s %q: %s", invalid.GetFlag().Name, invalid.GetValue(), problem)
	} else if aboutValue {
		err = fmt.Errorf("--%s %q: %w", invalid.GetFlag().Name, invalid.GetValue(), invalid.Unwrap())
	}
	return fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())
}
