package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/auth/authpb"
	"splav/cluster"
)

// Limits on users.
const (
	MaxUsers         = 10_000
	MaxUserNameBytes = 256
)

const (
	usersTable = "users"

	// The table also has notes, under keys that no user's name can be.
	notePrefix = "\x00"
	// decoyKey has the secret from which the salts of users that do not exist are made.
	decoyKey = notePrefix + "decoy"
	// formerAdminPrefix precedes the name of a first admin that was deleted.
	formerAdminPrefix = notePrefix + "former admin "
)

// User is someone who logs in with a password.
type User struct {
	Name string
	// Verifiers has one or two, by mechanism.
	Verifiers []Verifier
	// Super is true of a first admin.
	Super bool
}

// Users are those of the whole cluster.
type Users struct {
	tables Tables
	view   cluster.View[map[string]User]
}

// NewUsers reads and writes the users in the metadata.
func NewUsers(tables Tables) *Users {
	u := &Users{tables: tables}
	u.view.Build = decodeUsers
	return u
}

func (u *Users) byName() map[string]User { return u.view.Of(u.tables.Table(usersTable)) }

// Find looks a user up by its name, without "User:".
func (u *Users) Find(name string) (User, bool) {
	user, found := u.byName()[name]
	return user, found
}

// Verifier finds what checks a user's login by one mechanism.
func (u *Users) Verifier(name string, mechanism Mechanism) (Verifier, bool) {
	for _, v := range u.byName()[name].Verifiers {
		if v.Mechanism == mechanism {
			return v, true
		}
	}
	return Verifier{}, false
}

// List returns the users by name.
func (u *Users) List() []User {
	return slices.SortedFunc(maps.Values(u.byName()), func(a, b User) int { return cmp.Compare(a.Name, b.Name) })
}

// UserChange is made wholly or not at all. A user with no verifier left is gone.
type UserChange struct {
	Name   string
	Delete []Mechanism
	Set    []Credential
}

// Alter makes changes to different users. It returns a result for each once
// they are in force on every reachable node.
func (u *Users) Alter(ctx context.Context, changes []UserChange) []error {
	errs := make([]error, len(changes))
	err := u.tables.UpdateTable(ctx, usersTable, func(table *cluster.Table) (records []cluster.Record, _ error) {
		users := u.view.Of(table)
		count := len(users)
		for i, change := range changes {
			user, existed := users[change.Name]
			if user, errs[i] = change.apply(user); errs[i] != nil {
				continue
			}
			if !existed {
				if errs[i] = roomForUser(count); errs[i] != nil {
					continue
				}
				count++
			}
			record, err := encodeUser(user)
			if err != nil {
				return nil, err
			}
			if records = append(records, record); record.Delete && user.Super {
				records = append(records, cluster.Record{Key: formerAdminPrefix + user.Name})
			}
		}
		return withDecoyKey(table, records), nil
	})
	for i := range errs {
		errs[i] = cmp.Or(errs[i], err)
	}
	return errs
}

func withDecoyKey(table *cluster.Table, records []cluster.Record) []cluster.Record {
	if _, made := table.Get(decoyKey); made || len(records) == 0 {
		return records
	}
	return append(records, cluster.Record{Key: decoyKey, Value: []byte(rand.Text())})
}

func roomForUser(count int) error {
	if count >= MaxUsers {
		return fmt.Errorf("%w: a cluster has at most %d users", kerr.PolicyViolation, MaxUsers)
	}
	return nil
}

// ErrAdminDeleted is a first admin that is not made again, since its password may be why it was deleted.
var ErrAdminDeleted = errors.New("a first admin of that name was deleted")

// EnsureAdmin makes a super user with a password for both mechanisms, once: a
// password that was changed since stays changed, and one that was deleted stays deleted.
func (u *Users) EnsureAdmin(ctx context.Context, name, password string) error {
	if u.byName()[name].Super {
		return nil
	}
	if password == "" {
		return fmt.Errorf("%w: the password is empty", kerr.UnacceptableCredential)
	}
	change := UserChange{Name: name}
	for _, mechanism := range []Mechanism{SHA256, SHA512} {
		credential, err := NewCredential(mechanism, password, MinIterations)
		if err != nil {
			return err
		}
		change.Set = append(change.Set, credential)
	}
	admin, err := change.apply(User{Super: true})
	if err != nil {
		return err
	}
	return u.tables.UpdateTable(ctx, usersTable, func(table *cluster.Table) ([]cluster.Record, error) {
		if u.view.Of(table)[name].Super {
			return nil, nil
		}
		if _, deleted := table.Get(formerAdminPrefix + name); deleted {
			return nil, ErrAdminDeleted
		}
		record, err := encodeUser(admin)
		return withDecoyKey(table, []cluster.Record{record}), err
	})
}

func (c UserChange) apply(user User) (User, error) {
	if err := checkUserName(c.Name); err != nil {
		return user, err
	}
	named := slices.Clone(c.Delete)
	for _, credential := range c.Set {
		named = append(named, credential.Mechanism)
	}
	if slices.Sort(named); len(slices.Compact(named)) < len(c.Delete)+len(c.Set) {
		return user, fmt.Errorf("%w: one of the user's mechanisms is named more than once", kerr.DuplicateResource)
	}
	verifiers := map[Mechanism]Verifier{}
	for _, v := range user.Verifiers {
		verifiers[v.Mechanism] = v
	}
	for _, mechanism := range c.Delete {
		if err := mechanism.check(); err != nil {
			return user, err
		}
		if _, found := verifiers[mechanism]; !found {
			return user, fmt.Errorf("%w: user %q has no %s password", kerr.ResourceNotFound, c.Name, mechanism)
		}
		delete(verifiers, mechanism)
	}
	for _, credential := range c.Set {
		if err := credential.check(); err != nil {
			return user, err
		}
		verifiers[credential.Mechanism] = credential.verifier()
	}
	user.Name = c.Name
	user.Verifiers = slices.SortedFunc(maps.Values(verifiers), func(a, b Verifier) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
	return user, nil
}

func checkUserName(name string) error {
	switch {
	case name == "" || len(name) > MaxUserNameBytes:
		return fmt.Errorf("%w: a user name has from 1 to %d bytes", kerr.UnacceptableCredential, MaxUserNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%w: a user name is UTF-8 without control characters", kerr.UnacceptableCredential)
	case "User:"+name == Anonymous || "User:"+name == Everyone:
		return fmt.Errorf("%w: the name %s has a meaning of its own in ACLs", kerr.UnacceptableCredential, name)
	}
	return nil
}

func encodeUser(user User) (cluster.Record, error) {
	stored := &authpb.User{Super: user.Super}
	for _, v := range user.Verifiers {
		stored.Verifiers = append(stored.Verifiers, &authpb.Verifier{
			Mechanism: int32(v.Mechanism), Iterations: int32(v.Iterations), Salt: v.Salt, StoredKey: v.StoredKey, ServerKey: v.ServerKey,
		})
	}
	value, err := proto.Marshal(stored)
	return cluster.Record{Key: user.Name, Value: value, Delete: len(user.Verifiers) == 0}, err
}

func decodeUsers(table *cluster.Table) map[string]User {
	users := make(map[string]User, table.Len())
	for name, value := range table.All() {
		if strings.HasPrefix(name, notePrefix) {
			continue
		}
		var stored authpb.User
		if proto.Unmarshal(value, &stored) != nil {
			continue // such a user cannot log in, and setting its password mends it
		}
		user := User{Name: name, Super: stored.Super}
		for _, v := range stored.Verifiers {
			user.Verifiers = append(user.Verifiers, Verifier{
				Mechanism: Mechanism(v.Mechanism), Iterations: int(v.Iterations), Salt: v.Salt, StoredKey: v.StoredKey, ServerKey: v.ServerKey,
			})
		}
		users[name] = user
	}
	return users
}
