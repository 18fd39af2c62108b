package console

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"

	"splav/replication/memnet"
)

func TestIdleStrangersDoNotKeepUsersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := guarded(true)
		network := memnet.New()
		listener, err := network.Listen("node", "node:8081")
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = s.Serve(listener) }()
		defer s.Close()
		dial := func() net.Conn {
			conn, err := network.Dialer("client")(t.Context(), "node:8081")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		status := func(conn net.Conn, password string) int {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/schemas/types", nil)
			request.SetBasicAuth("admin", password)
			if request.Write(conn) != nil {
				return 0
			}
			response, err := http.ReadResponse(bufio.NewReader(conn), request)
			if err != nil {
				return 0
			}
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
			return response.StatusCode
		}
		user, stranger := dial(), dial()
		if a, b := status(user, "admin"), status(stranger, "wrong"); a != http.StatusOK || b != http.StatusUnauthorized {
			t.Fatalf("got %d and %d", a, b)
		}
		for range maxConnections {
			dial()
		}
		synctest.Wait()
		if got := [...]int{status(user, "admin"), status(dial(), "admin"), status(stranger, "wrong")}; got != [...]int{200, 200, 0} {
			t.Errorf("the user's old and new connections, and the oldest stranger's, got %v", got)
		}
	})
}
