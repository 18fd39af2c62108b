package console

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/disk"
)

// The paths of backups. Whoever may alter the cluster can grant themselves all that one holds.
const (
	BackupPath       = APIPrefix + "backup"
	RestorePath      = APIPrefix + "restore"
	RestoreCheckPath = APIPrefix + "restore/check"

	streamTimeout = 7 * 24 * time.Hour
	// stallTimeout ends a stream whose other end has stopped, since a backup holds retention up.
	stallTimeout = time.Minute
)

func (s *Server) backupRoutes() []Route {
	alter := OnCluster(kmsg.ACLOperationAlter)
	return []Route{{
		Method: http.MethodPost, Path: BackupPath, Summary: "Stream a consistent copy of the cluster",
		Needs: alter, ContentType: "application/octet-stream", Timeout: streamTimeout, Handle: s.takeBackup,
	}, {
		Method: http.MethodPost, Path: RestoreCheckPath, Summary: "Say whether the cluster would take the backup whose start is the body",
		Needs: alter, Status: http.StatusNoContent, Streamed: true, Timeout: stallTimeout, Handle: s.checkRestore,
	}, {
		Method: http.MethodPost, Path: RestorePath, Summary: "Fill a new cluster from the backup that is the body",
		Needs: alter, Streamed: true, Timeout: streamTimeout, Handle: s.restore,
	}}
}

// stream gives each read and write its own deadline. Setting one fails only on a closed connection.
type stream struct {
	w    http.ResponseWriter
	body io.Reader
}

func (s stream) Read(p []byte) (int, error) {
	control := http.NewResponseController(s.w)
	_ = control.SetReadDeadline(time.Now().Add(stallTimeout))
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	return s.body.Read(p)
}

func (s stream) Write(p []byte) (int, error) {
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(stallTimeout))
	return s.w.Write(p)
}

func (s *Server) takeBackup(w http.ResponseWriter, call *Call) error {
	started, err := s.Backups.Take(call.Context(), stream{w: w})
	if err != nil && !started {
		return Errorf(http.StatusServiceUnavailable, "the cluster cannot be backed up now: %s", err)
	}
	s.logger.Info("A backup has ended", "for", call.Caller.Principal, "failure", err)
	if err != nil {
		// The stream ends with the reason. A broken reply tells callers that do not parse it, such as curl.
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (s *Server) checkRestore(w http.ResponseWriter, call *Call) error {
	if err := s.Backups.Check(call.Context(), stream{w, call.Body}); err != nil {
		return restoreError(err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) restore(w http.ResponseWriter, call *Call) error {
	summary, err := s.Backups.Restore(call.Context(), stream{w, call.Body})
	if err != nil {
		return restoreError(err)
	}
	s.logger.Info("Restored a backup", "for", call.Caller.Principal, "of_cluster", summary.ClusterID, "taken", summary.Taken)
	return writeJSON(w, http.StatusOK, summary)
}

func restoreError(err error) error {
	if errors.Is(err, disk.ErrDamaged) || errors.Is(err, disk.ErrVersion) {
		return Errorf(http.StatusBadRequest, "%s", err)
	}
	return err
}
