package ecosystem

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// postgres is a PostgreSQL server of the test's own, with logical decoding.
type postgres struct {
	scene                *scene
	bin, dir             string
	host, port, password string
}

func (s *scene) startPostgres() *postgres {
	// The server's user could not enter the parent of t.TempDir.
	db := &postgres{scene: s, bin: s.postgresBin(), dir: must(os.MkdirTemp("", "splav-postgres-"))(s.T), password: rand.Text()}
	s.Cleanup(func() { os.RemoveAll(db.dir) })
	db.host, db.port, _ = net.SplitHostPort(s.freeAddress())
	check(s.T, os.WriteFile(filepath.Join(db.dir, "password"), []byte(db.password), 0o600))
	if os.Geteuid() == 0 {
		s.run(exec.Command("chown", "-R", "postgres:", db.dir))
	}
	s.run(db.command("initdb", "-D", "data", "-U", "postgres", "--auth=scram-sha-256", "--pwfile=password", "--no-sync", "--no-locale", "-E", "UTF8"))
	s.start("postgres", db.command("postgres", "-D", "data", "-h", db.host, "-p", db.port,
		"-c", "unix_socket_directories=", "-c", "wal_level=logical", "-c", "fsync=off"), syscall.SIGQUIT)
	s.eventually("PostgreSQL is up", func() error { return attempt(db.psql("SELECT 1")) })
	return db
}

// postgresBin looks first where Debian keeps the server's programs, which is not on the PATH.
func (s *scene) postgresBin() string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		s.Fatalf("%v; run test/install-clients", err)
	}
	return filepath.Dir(initdb)
}

func (db *postgres) command(name string, args ...string) *exec.Cmd {
	line := slices.Concat([]string{filepath.Join(db.bin, name)}, args)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		line = slices.Concat([]string{"setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=keep"}, line)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = db.dir, []string{"PGPASSWORD=" + db.password}
	return cmd
}

func (db *postgres) psql(sql string) *exec.Cmd {
	return db.command("psql", "--no-psqlrc", "-h", db.host, "-p", db.port, "-U", "postgres", "-c", sql)
}

func (db *postgres) execute(sql string) {
	db.scene.Helper()
	db.scene.run(db.psql(sql))
}
