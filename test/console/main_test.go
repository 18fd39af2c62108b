// Package console drives the web console in headless Chromium, which must be on PATH:
//
//	go test ./console
//	go test ./console -run Tour -shots DIR   # a picture of every page, light and dark
package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const patience = 2 * time.Minute

var stopBrowser = func() {}

// browser is shared by all tests, each of which has a tab.
var browser = sync.OnceValues(func() (context.Context, error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("%w; test/install-clients installs it", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	stopBrowser = func() {
		closeTab()
		stop()
	}
	return ctx, chromedp.Do(ctx)
})

func TestMain(m *testing.M) {
	defer func() { stopBrowser() }()
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, holds func() bool) bool {
	deadline := time.Now().Add(patience)
	for !holds() {
		if time.Now().After(deadline) || t.Failed() {
			return false
		}
		<-time.After(50 * time.Millisecond)
	}
	return true
}
