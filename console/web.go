package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"splav/auth"
)

//go:embed web
var webFiles embed.FS

// webPolicy lets a page load only our own files. Trusted types make the browser
// refuse every way of turning a string into markup or code.
const webPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// webTypes does not come from package mime, which asks the host's own tables.
var webTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Session says who the caller is.
type Session struct {
	Principal string `json:"principal"`
	Anonymous bool   `json:"anonymous"`
}

func (s *Server) webRoutes() []Route {
	return []Route{
		{
			Method: http.MethodGet, Path: "/console/{file...}", Summary: "The web console's files", ContentType: "text/html",
			Needs: Anyone(), Early: true, Handle: serveWebFile,
		},
		JSON(Route{Method: http.MethodGet, Path: APIPrefix + "session", Summary: "Say who the caller is", Needs: CheckedByHandler("any user")},
			func(_ context.Context, call *Call, _ None) (Session, error) {
				return Session{call.Caller.Principal, call.Caller.Principal == auth.Anonymous}, nil
			}),
	}
}

func serveWebFile(w http.ResponseWriter, call *Call) error {
	name := call.PathValue("file")
	if name == "" {
		name = "index.html"
	}
	content, err := webFiles.ReadFile("web/" + name)
	if err != nil {
		return Errorf(http.StatusNotFound, "the console has no file %.300q", name)
	}
	header := w.Header()
	header.Set("Content-Type", webTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", webPolicy)
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, call.Request, "", time.Time{}, bytes.NewReader(content))
	return nil
}

// sendToConsole redirects a browser at the root, which otherwise belongs to the
// schema registry. Asking for text/html is no sign: Java's HTTP client does so.
func sendToConsole(w http.ResponseWriter, r *http.Request) (sent bool) {
	if r.Method != http.MethodGet || r.URL.Path != "/" || !strings.Contains(r.Header.Get("Accept"), "application/xhtml+xml") {
		return false
	}
	w.Header().Set("Location", "console/") // relative, for a proxy that adds a prefix
	w.WriteHeader(http.StatusFound)
	return true
}

// challenge is the WWW-Authenticate of a 401. The console has a form of its own,
// which a browser would cover with a dialog if it read "Basic".
func challenge(r *http.Request) string {
	if r.Header.Get("X-Requested-With") == "splav-console" {
		return `Form realm="splav"`
	}
	return `Basic realm="splav", charset="UTF-8"`
}
