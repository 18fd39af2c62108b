package splav

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"splav/auth"
	"splav/settings"
)

// DefaultAdminUser names the first admin unless Config does.
const DefaultAdminUser = "admin"

// startAccess puts the ACLs in force and makes the first admin, before any client is served.
func (n *Node) startAccess(ctx context.Context, config *Config, values *settings.Broker, logger *slog.Logger) error {
	n.users = auth.NewUsers(n.cluster)
	n.authorizer = auth.NewAuthorizer(n.cluster, auth.Policy{
		Enforced: values.Security.Enabled(), SuperUsers: values.Access.SuperUsers, AllowIfNoACL: values.Access.AllowIfNoACL,
	})
	if config.AdminPassword == "" {
		if n.authorizer.Shut() {
			logger.Warn("Authentication is on, and there is no admin and no ACL, so every request is refused. Start a node with --admin-password-file, or set super.users")
		}
		return nil
	}
	name := cmp.Or(config.AdminUser, DefaultAdminUser)
	if err := n.users.EnsureAdmin(ctx, name, config.AdminPassword); errors.Is(err, auth.ErrAdminDeleted) {
		logger.Warn("The first admin was deleted, so the admin password is ignored. To make a new admin, give --admin-user another name", "user", name)
	} else if err != nil {
		return fmt.Errorf("making the first admin: %w", err)
	}
	return nil
}
