package schema

import (
	"cmp"
	"slices"
	"strings"
)

// Level is a compatibility level, such as BACKWARD or FULL_TRANSITIVE.
type Level string

var levels = []Level{"BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE", "NONE"}

func (l Level) has(word string) bool { return strings.Contains(string(l), word) }
func (l Level) backward() bool       { return l.has("BACKWARD") || l.has("FULL") }
func (l Level) forward() bool        { return l.has("FORWARD") || l.has("FULL") }
func (l Level) transitive() bool     { return l.has("TRANSITIVE") }

// Mode says which writes are allowed.
type Mode string

// The modes. ReadOnlyOverride, on the whole registry, overrules the subjects' own.
const (
	ReadWrite        Mode = "READWRITE"
	ReadOnly         Mode = "READONLY"
	ReadOnlyOverride Mode = "READONLY_OVERRIDE"
	Import           Mode = "IMPORT"
)

// Config is how new schemas are judged. A zero field is unset.
type Config struct {
	Level     Level `json:"compatibilityLevel,omitempty"`
	Normalize *bool `json:"normalize,omitempty"`
}

func (c Config) over(base Config) Config {
	return Config{cmp.Or(c.Level, base.Level), cmp.Or(c.Normalize, base.Normalize)}
}

// Settings are those of a subject, or of the registry.
type Settings struct {
	Config Config
	Mode   Mode
}

func (s *state) effective(subject string) Settings {
	mode := cmp.Or(s.modes[subject], s.modes[""], ReadWrite)
	if s.modes[""] == ReadOnlyOverride {
		mode = ReadOnlyOverride
	}
	return Settings{s.configs[subject].over(s.configs[""]).over(Config{Level: "BACKWARD"}), mode}
}

func (s *state) settings(subject string) Reply {
	return Reply{Own: Settings{s.configs[subject], s.modes[subject]}, Effective: s.effective(subject)}
}

func (s *state) writable(subject string) *Error {
	if mode := s.effective(subject).Mode; mode == ReadOnly || mode == ReadOnlyOverride {
		return Errorf(NotPermitted, "the mode is %s", mode)
	}
	return nil
}

func (s *state) roomForSettings() *Error {
	if len(s.configs)+len(s.modes) >= maxVersions {
		return Errorf(NotPermitted, "the registry is full: it holds %d configs and modes", maxVersions)
	}
	return nil
}

func (s *state) setConfig(r Request) (Reply, []record, *Error) {
	if err := s.writable(r.Subject); err != nil {
		return Reply{}, nil, err
	}
	if r.Config == nil {
		return s.settings(r.Subject), []record{{key: settingsKey(configKind, r.Subject)}}, nil
	}
	if *r.Config == (Config{}) || r.Config.Level != "" && !slices.Contains(levels, r.Config.Level) {
		return Reply{}, nil, Errorf(InvalidLevel, "the compatibility level is %.50q; want one of %s", r.Config.Level, levels)
	}
	stored := configValue{r.Subject, r.Config.over(s.configs[r.Subject])}
	return s.settings(r.Subject), []record{newRecord(settingsKey(configKind, r.Subject), stored)}, s.roomForSettings()
}

func (s *state) setMode(r Request) (Reply, []record, *Error) {
	switch {
	case r.Mode == "":
		return s.settings(r.Subject), []record{{key: settingsKey(modeKind, r.Subject)}}, nil
	case !slices.Contains([]Mode{ReadWrite, ReadOnly, ReadOnlyOverride, Import}, r.Mode):
		return Reply{}, nil, Errorf(InvalidMode, "the mode is %.50q; want READWRITE, READONLY, READONLY_OVERRIDE or IMPORT", r.Mode)
	case r.Mode == Import && !r.Force && s.effective(r.Subject).Mode != Import && s.inUse(r.Subject):
		return Reply{}, nil, Errorf(NotPermitted, "there are schemas already, whose ids an import may collide with; add ?force=true to go on")
	}
	return s.settings(r.Subject), []record{newRecord(settingsKey(modeKind, r.Subject), modeValue{r.Subject, r.Mode})}, s.roomForSettings()
}

func (s *state) inUse(subject string) bool {
	if subject == "" {
		return len(s.listSubjects("", ShowLive)) > 0
	}
	return s.last(subject, ShowLive) != nil
}
