package launch

import (
	"context"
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
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "splav", "kafka-"+KafkaVersion)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("wait for another process to fetch Kafka: %w", err)
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err != nil {
		if err := fetchKafka(ctx, dir); err != nil {
			return "", fmt.Errorf("fetch Kafka %s with Maven: %w", KafkaVersion, err)
		}
	}
	// Log4j finds its configuration in dir.
	return dir + string(os.PathListSeparator) + filepath.Join(dir, "libs", "*"), nil
}

// fetchKafka works beside dir and renames, so that dir is complete if it exists.
func fetchKafka(ctx context.Context, dir string) error {
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	project, err := fs.Sub(mavenProject, "maven")
	if err != nil {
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
