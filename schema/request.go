package schema

import (
	"fmt"

	"splav/schema/serde"
)

// Op is what a Request asks for.
type Op string

// The operations, with the fields of Request that each reads and of Reply that it fills.
const (
	ListSubjects  Op = "list-subjects"  // Prefix, Show: Subjects
	ListVersions  Op = "list-versions"  // Subject, Show: Numbers
	ListSchemas   Op = "list-schemas"   // Subjects, Show, LatestOnly, Offset, Limit: Versions
	GetVersion    Op = "get-version"    // Subject, Version, Show: Version
	GetID         Op = "get-id"         // ID: Version without a subject, and Versions without texts
	ListReferrers Op = "list-referrers" // Subject, Version: Versions without texts
	GetSettings   Op = "get-settings"   // Subject: Own, Effective

	LookUp Op = "look-up" // Subject, Definition, Normalize, Show: Version
	Check  Op = "check"   // Subject, Version or 0 for the level's choice, Definition, Normalize: Conflicts

	Register      Op = "register"       // Subject, Definition, Normalize, and in IMPORT mode ID, Version: Version
	DeleteVersion Op = "delete-version" // Subject, Version, Permanent: Numbers
	DeleteSubject Op = "delete-subject" // Subject, Permanent: Numbers
	SetConfig     Op = "set-config"     // Subject, Config or nil to unset: Own and Effective as they were
	SetMode       Op = "set-mode"       // Subject, Mode or "" to unset, Force: the same
)

// Latest stands for a subject's highest version.
const Latest = -1

// Show says whether soft-deleted versions count.
type Show string

// The choices of Show.
const (
	ShowLive    Show = ""
	ShowAll     Show = "all"
	ShowDeleted Show = "deleted"
)

func (s Show) admits(v *Version) bool { return s == ShowAll || v.Deleted == (s == ShowDeleted) }

// Request is one call of the registry. It travels between nodes as JSON. For
// settings, the subject "" is the registry as a whole.
type Request struct {
	Op          Op
	Subject     string
	Version, ID int32
	Definition  serde.Definition
	Config      *Config
	Mode        Mode

	Show                        Show
	Normalize, Permanent, Force bool

	Prefix        string
	Subjects      []string
	LatestOnly    bool
	Offset, Limit int // a limit of 0 is none
}

// Reply is the answer to a Request.
type Reply struct {
	Version        Version
	Versions       []Version
	Subjects       []string
	Numbers        []int32
	Conflicts      []string
	Own, Effective Settings
	Stamp          Stamp // of GetID
}

// Stamp stays the same for as long as no id can have lost a subject.
type Stamp struct{ Loaded, Purges int64 }

// Version is a schema's place in a subject, as both the API and the topic spell it.
type Version struct {
	Subject string `json:"subject"`
	Number  int32  `json:"version"`
	ID      int32  `json:"id"`
	serde.Definition
	Deleted bool `json:"deleted,omitempty"`
}

// Code is one of Confluent's error codes.
type Code int

// The codes that the registry uses.
const (
	SubjectNotFound       Code = 40401
	VersionNotFound       Code = 40402
	SchemaNotFound        Code = 40403
	SubjectSoftDeleted    Code = 40404
	SubjectNotSoftDeleted Code = 40405
	VersionSoftDeleted    Code = 40406
	VersionNotSoftDeleted Code = 40407
	ConfigNotSet          Code = 40408
	ModeNotSet            Code = 40409
	Incompatible          Code = 409
	InvalidSchema         Code = 42201
	InvalidVersion        Code = 42202
	InvalidLevel          Code = 42203
	InvalidMode           Code = 42204
	NotPermitted          Code = 42205
	ReferenceExists       Code = 42206
	InvalidSubject        Code = 42208
	SchemaTooLarge        Code = 42209
	InvalidRuleSet        Code = 42210
	StoreFailed           Code = 50001
	TimedOut              Code = 50002
)

// Status is the code's HTTP status, which is its first three digits.
func (c Code) Status() int {
	if c < 1000 {
		return int(c)
	}
	return int(c / 100)
}

// Error is every failure of the registry.
type Error struct {
	Code    Code
	Message string
}

// Errorf makes an Error. Its text is cut short, since parsers quote their input.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{code, fmt.Sprintf("%.4000s", fmt.Sprintf(format, args...))}
}

func (e *Error) Error() string { return e.Message }

// Is lets a Registry be a serde.Source.
func (e *Error) Is(target error) bool {
	return target == serde.ErrUnknownID && e.Code == SchemaNotFound
}
