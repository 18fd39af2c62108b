package console

import "slices"

// Routes is the one list of what is served.
func (s *Server) Routes() []Route {
	return slices.Concat(
		s.healthRoutes(),
		s.metricsRoutes(),
		s.backupRoutes(),
		s.membershipRoutes(),
		s.clusterRoutes(),
		s.topicRoutes(),
		s.groupRoutes(),
		s.queueRoutes(),
		s.describingRoutes(),

		s.profileRoutes(),

		s.schemaRoutes(),
		s.webRoutes(),
	)
}
