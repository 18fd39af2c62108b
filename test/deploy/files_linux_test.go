package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const deployDir = "../../deploy/"

func read(t *testing.T, name string) string { return string(must(os.ReadFile(deployDir + name))(t)) }

// directives returns what follows a prefix on each line that begins with it.
func directives(text, prefix string) (values []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+prefix+`(.*)$`).FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		values = append(values, match[1])
	}
	return values
}

// container is a machine as the image sets it up, with args in place of its CMD.
func container(t *testing.T, args []string) *machine {
	image := read(t, "Dockerfile")
	if got := directives(image, "USER ")[0]; got != fmt.Sprintf("%d:%[1]d", user) {
		t.Fatalf("the image runs as %s", got)
	}
	m := &machine{env: directives(image, "ENV "), files: map[string]string{}}
	must(0, json.Unmarshal([]byte(directives(image, "ENTRYPOINT ")[0]), &m.args))(t)
	if args == nil {
		must(0, json.Unmarshal([]byte(directives(image, "CMD ")[0]), &args))(t)
	}
	m.args = append(m.args, args...)
	return m
}

// A deployment is machines, and how each is checked.
type deployment struct {
	machines     []*machine
	alive, ready string
	healthCheck  []string
}

func compose(t *testing.T, secrets string) deployment {
	var file struct {
		Services map[string]struct {
			Command, Secrets, Volumes []string
			Environment               map[string]string
			Healthcheck               struct{ Test []string }
		}
		Secrets map[string]struct{ File string }
	}
	must(0, yaml.Unmarshal([]byte(read(t, "compose.yaml")), &file))(t)
	d := deployment{alive: "/healthz", ready: "/readyz"}
	for _, name := range slices.Sorted(maps.Keys(file.Services)) {
		service := file.Services[name]
		m := container(t, service.Command)
		m.names, m.httpPort = []string{name}, strings.TrimPrefix(service.Environment["SPLAV_HTTP_LISTEN"], ":")
		_, m.writable, _ = strings.Cut(service.Volumes[0], ":")
		for variable, value := range service.Environment {
			m.env = append(m.env, variable+"="+value)
		}
		for _, secret := range service.Secrets {
			m.files["/run/secrets/"+secret] = filepath.Join(secrets, filepath.Base(file.Secrets[secret].File))
		}
		d.machines, d.healthCheck = append(d.machines, m), service.Healthcheck.Test[1:]
	}
	return d
}

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

type statefulSet struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		Template    struct {
			Spec struct {
				Containers []struct {
					Args   []string
					Alive  probe `yaml:"livenessProbe"`
					Ready  probe `yaml:"readinessProbe"`
					Mounts []struct {
						Path string `yaml:"mountPath"`
					} `yaml:"volumeMounts"`
				}
			}
		}
	}
}

func kubernetes(t *testing.T, secrets string) deployment {
	var set statefulSet
	for documents := yaml.NewDecoder(strings.NewReader(read(t, "kubernetes/splav.yaml"))); set.Kind != "StatefulSet"; {
		must(0, documents.Decode(&set))(t)
	}
	spec := set.Spec.Template.Spec.Containers[0]
	d := deployment{alive: spec.Alive.HTTPGet.Path, ready: spec.Ready.HTTPGet.Path}
	for index := range set.Spec.Replicas {
		pod := fmt.Sprintf("%s-%d", set.Metadata.Name, index)
		m := container(t, spec.Args)
		for i, arg := range m.args {
			m.args[i] = strings.NewReplacer("$(POD_NAME)", pod, "$(POD_INDEX)", fmt.Sprint(index)).Replace(arg)
		}
		short := pod + "." + set.Spec.ServiceName
		m.names, m.writable = []string{short + "." + set.Metadata.Namespace + ".svc", short}, spec.Mounts[0].Path
		for _, name := range []string{"cluster-secret", "admin-password", "node.pem"} {
			m.files[filepath.Join(spec.Mounts[1].Path, name)] = filepath.Join(secrets, name)
		}
		d.machines = append(d.machines, m)
	}
	return d
}

func systemd(t *testing.T, secrets string) deployment {
	const credentials = "/run/credentials/splav.service"
	unit := read(t, "systemd/splav.service")
	d := deployment{alive: "/healthz", ready: "/readyz"}
	for _, id := range []string{"1", "2", "3"} {
		config := filepath.Join(t.TempDir(), "server.properties")
		text := strings.NewReplacer("node.id=1", "node.id="+id, "://splav-1", "://splav-"+id).Replace(read(t, "systemd/server.properties"))
		must(0, os.WriteFile(config, []byte(text), 0o644))(t)
		m := &machine{
			names:    []string{"splav-" + id + ".internal"},
			args:     strings.Fields(strings.NewReplacer("%S", "/var/lib", "%d", credentials).Replace(directives(unit, "ExecStart=")[0])),
			writable: "/var/lib/" + directives(unit, "StateDirectory=")[0],
			files:    map[string]string{"/etc/splav/server.properties": config},
		}
		for _, credential := range directives(unit, "LoadCredential=") {
			name, source, _ := strings.Cut(credential, ":")
			m.files[filepath.Join(credentials, name)] = filepath.Join(secrets, filepath.Base(source))
		}
		d.machines = append(d.machines, m)
	}
	return d
}

// prepare reads a deployment, with secrets made for its names.
func prepare(t *testing.T, parse func(*testing.T, string) deployment, names ...string) (d deployment, secrets string) {
	secrets = filepath.Join(t.TempDir(), "secrets")
	run(t, append([]string{deployDir + "make-secrets", secrets}, names...)...)
	d = parse(t, secrets)
	for _, m := range d.machines {
		m.httpPort = cmp.Or(m.httpPort, "8081")
		m.files["/client/ca.pem"], m.files["/client/password"] = filepath.Join(secrets, "ca.pem"), filepath.Join(secrets, "admin-password")
	}
	return d, secrets
}
