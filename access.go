package splav

import (
	"cmp"
	"context"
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
	if err := n.users.EnsureAdmin(ctx, cmp.Or(config.AdminUser, DefaultAdminUser), config.AdminPassword); err != nil {
		return fmt.Errorf("making the first admin: %w", err)
	}
	return nil
}
