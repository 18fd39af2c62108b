package ecosystem

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/google/go-cmp/cmp"

	"splav/bench/launch"
)

var showOutput = flag.Bool("output", false, "show the programs' warnings even if a test passes")

// shownLogBytes is how much of a program's output a failed test shows.
const shownLogBytes = 12_000

// program runs in the background until it is stopped or the test ends.
type program struct {
	*launch.Companion
	logFile string
	stopped atomic.Bool
}

// start runs cmd. When the test ends, it gets the signal last.
func (s *scene) start(name string, cmd *exec.Cmd, last os.Signal) *program {
	s.Helper()
	log := must(os.Create(filepath.Join(s.TempDir(), "log")))(s.T)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	p := &program{Companion: must(launch.StartCompanion(cmd))(s.T), logFile: log.Name()}
	go func() {
		if <-p.Ended(); !p.stopped.Load() {
			s.fail(fmt.Errorf("%s has exited", name))
		}
	}()
	s.Cleanup(func() {
		p.stop(last)
		if output := p.output(); s.Failed() || *showOutput {
			s.Logf("The output of %s ends:\n%s", name, output[max(0, len(output)-shownLogBytes):])
		}
	})
	return p
}

func (p *program) stop(signal os.Signal) {
	p.stopped.Store(true)
	p.Stop(signal)
}

func (p *program) output() string {
	text, _ := os.ReadFile(p.logFile) // start has made it
	return string(text)
}

// jars returns the directory with the dependencies of a project in testdata.
func (s *scene) jars(project string) string {
	s.Helper()
	dir, err := launch.Jars(s.ctx, filepath.Join("testdata", project))
	if err != nil {
		s.Fatalf("%v; run test/install-clients", err)
	}
	return dir
}

// compile returns a class path with a project's jars and the classes of a source in testdata.
func (s *scene) compile(project, source string) string {
	s.Helper()
	jars, classes := filepath.Join(s.jars(project), "*"), s.TempDir()
	s.run(exec.CommandContext(s.ctx, "javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none",
		"-cp", jars, "-d", classes, filepath.Join("testdata", source)))
	return classes + string(os.PathListSeparator) + jars
}

// java starts a class. Its temporary files, such as native libraries, go with the test's.
func (s *scene) java(classpath, class string, args ...string) *program {
	s.Helper()
	logging := must(filepath.Abs("../../bench/launch/maven/log4j2.properties"))(s.T)
	jvm := []string{"-Djava.io.tmpdir=" + s.TempDir(), "-XX:-UsePerfData", "-Dlog4j2.configurationFile=" + logging, "-cp", classpath, class}
	return s.start(class, launch.Java(append(jvm, args...)...), os.Kill)
}

// kafkaDaemon starts one of Kafka's own classes with a properties file.
func (s *scene) kafkaDaemon(class, properties string) *program {
	s.Helper()
	file := filepath.Join(s.TempDir(), "daemon.properties")
	check(s.T, os.WriteFile(file, []byte(properties), 0o600))
	return s.java(filepath.Join(s.jars("connect"), "*"), class, file)
}

// run runs cmd to its end.
func (s *scene) run(cmd *exec.Cmd) {
	s.Helper()
	check(s.T, attempt(cmd))
}

func attempt(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, output)
	}
	return nil
}

func (s *scene) freeAddress() string {
	s.Helper()
	address, release, err := launch.ReserveAddress()
	check(s.T, err)
	s.Cleanup(release)
	return address
}

func (s *scene) same(what string, want, got []string) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
