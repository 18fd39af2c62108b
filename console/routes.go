package console

import "slices"

// Routes is the one list of what is served.
func (s *Server) Routes() []Route {
	return slices.Concat(
		s.healthRoutes(),
		s.metricsRoutes(),
		s.backupRoutes(),
		s.membershipRoutes(),
		s.queueRoutes(),

		s.profileRoutes(),

		s.schemaRoutes(),
		s.webRoutes(),
	)
}
