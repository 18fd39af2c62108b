package launch

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// KafkaVersion is the release of Apache Kafka that this package runs.
const KafkaVersion = "4.4.0"

//go:embed maven
var mavenProject embed.FS

// KafkaClasspath returns the Java class path of Kafka's server, clients and
// tools. The first call on a machine fetches them with Maven into the user's
// cache directory.
func KafkaClasspath(ctx context.Context) (string, error) {
	project, err := fs.Sub(mavenProject, "maven")
	if err != nil {
		return "", err
	}
	dir, err := cachedProject(ctx, "kafka-"+KafkaVersion, project)
	if err != nil {
		return "", err
	}
	// Log4j finds its configuration in dir.
	return dir + string(os.PathListSeparator) + filepath.Join(dir, "libs", "*"), nil
}

// Jars returns a directory in the user's cache with the dependencies of the
// Maven project in projectDir, whose pom may use ${kafka.version}.
func Jars(ctx context.Context, projectDir string) (string, error) {
	pom, err := os.ReadFile(filepath.Join(projectDir, "pom.xml"))
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("jars-%s-%.4x", filepath.Base(projectDir), sha256.Sum256(append(pom, KafkaVersion...)))
	dir, err := cachedProject(ctx, name, os.DirFS(projectDir))
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "libs"), nil
}

// cachedProject returns a copy of project that has its dependencies in libs.
func cachedProject(ctx context.Context, name string, project fs.FS) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "splav", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("wait for another process to fetch %s: %w", name, err)
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err != nil {
		if err := fetchProject(ctx, dir, project); err != nil {
			return "", fmt.Errorf("fetch %s with Maven: %w", name, err)
		}
	}
	return dir, nil
}

// fetchProject works beside dir and renames, so that dir is complete if it exists.
func fetchProject(ctx context.Context, dir string, project fs.FS) error {
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.CopyFS(partial, project); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "-Dkafka.version="+KafkaVersion,
		"dependency:copy-dependencies", "-DoutputDirectory=libs")
	maven.Dir = partial
	maven.SysProcAttr = dieWithParent()
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return os.Rename(partial, dir)
}
