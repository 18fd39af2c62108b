package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/admin"
	"splav/auth"
)

func newUserCommand() *cobra.Command {
	return newParentCommand("user", "Manage the users who log in with a password",
		newUserSetCommand(), newUserListCommand(), newUserDeleteCommand())
}

type listedUser struct {
	User       string   `json:"user"`
	Mechanisms []string `json:"mechanisms"`
}

type listedUsers []listedUser

func (l listedUsers) print(p *page) {
	p.row("USER", "MECHANISMS")
	for _, user := range l {
		p.row(user.User, strings.Join(user.Mechanisms, ","))
	}
}

func userNames(ctx context.Context, s *session) (names []string, _ error) {
	users, err := s.DescribeUserSCRAMs(ctx)
	for name := range users {
		names = append(names, name)
	}
	return names, err
}

func newUserListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the users", Args: arguments(0, 0), Example: "  splav user list"}
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		users, err := s.DescribeUserSCRAMs(ctx)
		listed := listedUsers{}
		for _, user := range users.Sorted() {
			row := listedUser{User: user.User}
			for _, credential := range user.CredInfos {
				row.Mechanisms = append(row.Mechanisms, credential.Mechanism.String())
			}
			listed = append(listed, row)
		}
		return listed, err
	})
}

type setUser struct {
	User     string `json:"user"`
	Password string `json:"password,omitempty"` // only if it was generated
}

func (u setUser) print(p *page) {
	p.line(cmp.Or(u.Password, fmt.Sprintf("Set the password of %s.", u.User)))
}

func newUserSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Add a user, or change its password", Args: arguments(1, 1),
		Long: `Add a user, or change its password. The password comes from a file or a pipe, or is
generated and printed once. It serves SCRAM-SHA-256, SCRAM-SHA-512, PLAIN and HTTP,
and is salted before it is sent. A new user may do nothing: see ` + "`splav acl add`.",
		Example: `  splav user set billing --generate > billing.password
  splav user set billing --new-password-file billing.password`,
		ValidArgsFunction: completeNames(userNames),
	}
	path := cmd.Flags().String("new-password-file", "", "a `file` that holds the password (default: standard input)")
	generate := cmd.Flags().Bool("generate", false, "make a password up, and print only that")
	iterations := cmd.Flags().Int32("iterations", 4096, "how often the password is hashed, 4096 to 16384")
	cmd.MarkFlagsMutuallyExclusive("new-password-file", "generate")
	setVariable(cmd, "generate", "")
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		var err error
		done, password := setUser{User: args[0]}, rand.Text()
		if *generate {
			done.Password = password
		} else if password, err = newPassword(cmd.Context(), *path, cmd.InOrStdin()); err != nil {
			return nil, err
		}
		if *iterations < auth.MinIterations || *iterations > auth.MaxIterations {
			return nil, fmt.Errorf("--iterations must be from %d to %d", auth.MinIterations, auth.MaxIterations)
		}
		var sets []kadm.UpsertSCRAM
		for _, mechanism := range []auth.Mechanism{auth.SHA256, auth.SHA512} {
			// Salted here, so that strangers cannot tell its salt from that of a user that does not exist.
			c, err := auth.NewCredential(mechanism, password, int(*iterations))
			if err != nil {
				return nil, err
			}
			sets = append(sets, kadm.UpsertSCRAM{
				User: done.User, Mechanism: kadm.ScramMechanism(mechanism), Iterations: *iterations, Salt: c.Salt, SaltedPassword: c.SaltedPassword,
			})
		}
		if err := alterUser(sets, func(some []kadm.UpsertSCRAM) error { return userRefusal(s.AlterUserSCRAMs(ctx, nil, some)) }); err != nil {
			return nil, err
		}
		return done, nil
	})
}

// alterUser sends all changes at once, since callers who change themselves are
// disconnected after the first request. Apache Kafka takes only one at a time.
func alterUser[Change any](changes []Change, send func([]Change) error) error {
	if err := send(changes); !errors.Is(err, kerr.DuplicateResource) {
		return err
	}
	for one := range slices.Chunk(changes, 1) {
		if err := send(one); err != nil {
			return err
		}
	}
	return nil
}

func newPassword(ctx context.Context, path string, stdin io.Reader) (string, error) {
	if path != "" {
		return readPasswordFile(path)
	}
	if file, ok := stdin.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			return "", errors.New("give the password with --new-password-file or through a pipe, or use --generate")
		}
	}
	input := interruptible(ctx, stdin)
	defer input.Close()
	return readPassword(input, "standard input")
}

func userRefusal(altered kadm.AlteredUserSCRAMs, err error) error {
	for _, user := range altered {
		err = cmp.Or(err, admin.Refusal(user.Err, user.ErrMessage))
	}
	return err
}

type deletedUser struct {
	User     string `json:"user"`
	Executed bool   `json:"executed"`
}

func (d deletedUser) print(p *page) {
	p.deletion(fmt.Sprintf("user %s. Its ACLs remain: see `splav acl delete --user`.", d.User), d.Executed)
}

func newUserDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a user", Args: arguments(1, 1),
		Example:           "  splav user delete billing --execute",
		ValidArgsFunction: completeNames(userNames),
	}
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		users, err := s.DescribeUserSCRAMs(ctx, args[0])
		user := users[args[0]]
		if err = cmp.Or(err, user.Err); errors.Is(err, kerr.ResourceNotFound) {
			return nil, fmt.Errorf("user %q does not exist; see `splav user list`", args[0])
		}
		var deletions []kadm.DeleteSCRAM
		for _, credential := range user.CredInfos {
			deletions = append(deletions, kadm.DeleteSCRAM{User: user.User, Mechanism: credential.Mechanism})
		}
		if err == nil && *execute {
			err = alterUser(deletions, func(some []kadm.DeleteSCRAM) error { return userRefusal(s.AlterUserSCRAMs(ctx, some, nil)) })
		}
		return deletedUser{args[0], *execute}, err
	})
}
