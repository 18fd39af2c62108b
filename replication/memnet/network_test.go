package memnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// connected runs test with a connection from host a to host b.
func connected(t *testing.T, test func(t *testing.T, n *Network, a, b net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		n := New()
		l, err := n.Listen("b", "b:1")
		wantError(t, err, nil)
		a, err := n.Dialer("a")(t.Context(), "b:1")
		wantError(t, err, nil)
		b, err := l.Accept()
		wantError(t, err, nil)
		test(t, n, a, b)
	})
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func write(t *testing.T, c net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(c, text)
	wantError(t, err, nil)
}

func wantRead(t *testing.T, c net.Conn, want string, wantErr error) {
	t.Helper()
	wantError(t, c.SetReadDeadline(time.Now().Add(time.Minute)), nil)
	got := make([]byte, max(len(want), 1))
	size, err := io.ReadFull(c, got)
	wantError(t, err, wantErr)
	if string(got[:size]) != want {
		t.Fatalf("read %q, want %q", got[:size], want)
	}
}

func TestStreamArrivesWholeThenEnds(t *testing.T) {
	connected(t, func(t *testing.T, _ *Network, a, b net.Conn) {
		sent := make([]byte, 3*windowBytes+17)
		for i := range sent {
			sent[i] = byte(i % 251)
		}
		go func() {
			if _, err := a.Write(sent); err != nil {
				t.Error(err)
			}
			a.Close()
		}()
		got, err := io.ReadAll(b)
		if err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("read %d of %d bytes, error %v", len(got), len(sent), err)
		}
		_, err = b.Write([]byte("late"))
		wantError(t, err, syscall.EPIPE)
		_, err = a.Read(got)
		wantError(t, err, net.ErrClosed)
	})
}

func TestWriterWaitsForReader(t *testing.T) {
	connected(t, func(t *testing.T, _ *Network, a, _ net.Conn) {
		wantError(t, a.SetWriteDeadline(time.Now().Add(time.Second)), nil)
		written, err := a.Write(make([]byte, 2*windowBytes))
		wantError(t, err, os.ErrDeadlineExceeded)
		if written != windowBytes {
			t.Fatalf("wrote %d bytes, want %d", written, windowBytes)
		}
	})
}

func TestDeadlineInterruptsRead(t *testing.T) {
	connected(t, func(t *testing.T, _ *Network, a, _ net.Conn) {
		time.AfterFunc(time.Second, func() { _ = a.SetDeadline(time.Now()) })
		_, err := a.Read(make([]byte, 1))
		wantError(t, err, os.ErrDeadlineExceeded)
	})
}

func TestBlockHoldsOneDirectionUntilHeal(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		n.Block("a", "b")
		write(t, a, "held")
		write(t, b, "free")
		wantRead(t, a, "free", nil)
		wantRead(t, b, "", os.ErrDeadlineExceeded)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := n.Dialer("a")(ctx, "b:1")
		wantError(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Second, n.Heal)
		_, err = n.Dialer("a")(t.Context(), "b:1")
		wantError(t, err, nil)
		wantRead(t, b, "held", nil)
	})
}

func TestDelayKeepsOrder(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		begun := time.Now()
		n.Delay("a", "b", time.Second)
		write(t, a, "slow")
		n.Heal()
		write(t, a, "fast")
		wantRead(t, b, "slowfast", nil)
		if took := time.Since(begun); took != time.Second {
			t.Fatalf("took %v, want 1s", took)
		}
	})
}

func TestCutResetsBothEnds(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		write(t, a, "lost")
		n.Cut("b", "a")
		wantRead(t, a, "", syscall.ECONNRESET)
		wantRead(t, b, "", syscall.ECONNRESET)
		_, err := n.Dialer("a")(t.Context(), "b:1")
		wantError(t, err, nil)
	})
}

func TestKillEndsOneLifeOfAHost(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		_, err := n.Listen("b", "b:1")
		wantError(t, err, syscall.EADDRINUSE)
		oldDial := n.Dialer("b")
		n.Block("b", "a")
		n.Kill("b")
		wantRead(t, b, "", syscall.ECONNRESET)
		wantRead(t, a, "", os.ErrDeadlineExceeded)
		n.Heal()
		wantRead(t, a, "", syscall.ECONNRESET)
		_, err = n.Dialer("a")(t.Context(), "b:1")
		wantError(t, err, syscall.ECONNREFUSED)

		_, err = n.Listen("b", "b:1")
		wantError(t, err, nil)
		_, err = oldDial(t.Context(), "b:1")
		wantError(t, err, syscall.ENETDOWN)
		_, err = n.Dialer("b")(t.Context(), "b:1")
		wantError(t, err, nil)
	})
}
