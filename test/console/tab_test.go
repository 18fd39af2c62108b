package console

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// tab is one page of the browser. Its test fails if the page logs anything, as it
// does for an exception, a breach of the content security policy or a failed request.
type tab struct {
	t   testing.TB
	ctx context.Context
	url string
}

const noAnswer = 0

// openTab takes the statuses with which the test expects requests to be refused.
func openTab(t testing.TB, url string, refusals ...int) *tab {
	t.Helper()
	shared, err := browser()
	check(t, err)
	ctx, closeTab := chromedp.NewContext(shared)
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			isExpected := func(status int) bool {
				return m.Source == "network" && (strings.Contains(m.Text, fmt.Sprint("status of ", status)) || status == noAnswer && strings.Contains(m.Text, "net::ERR_"))
			}
			if m.Type != chromedp.ConsoleDebug && !slices.ContainsFunc(refusals, isExpected) {
				t.Errorf("the page logged %s (%s:%d)", m, m.URL, m.Line+1)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		reading.Wait()
	})
	b := &tab{t, ctx, url}
	b.do(chromedp.EmulateViewport(1280, 860), chromedp.Navigate(url+"/"))
	b.until(`document.querySelector("main[aria-busy=false], main.sign-in")`)
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	check(b.t, err)
	return value
}

// script quotes each text into a format.
func script(format string, texts ...string) string {
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		before, after, _ := strings.Cut(format, "%q")
		format = before + strings.ReplaceAll(string(quoted), "%", `\u0025`) + after
	}
	return format
}

func (b *tab) until(condition string) {
	b.t.Helper()
	holds := func() bool { // it fails while the page reloads
		held, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return held && err == nil
	}
	if !eventually(b.t, holds) {
		b.t.Fatalf("never true: %s\nThe page says:\n%s", condition, evaluate[string](b, "document.body.innerText"))
	}
}

// visit goes to an address within the console, and returns the milliseconds until its page was drawn.
func (b *tab) visit(address string) float64 {
	b.t.Helper()
	return evaluate[float64](b, script(`new Promise((resolve) => {
		const start = performance.now(), main = document.querySelector("main"), address = %q;
		new MutationObserver(() => main.ariaBusy === "false" && requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start))))
			.observe(main, { attributeFilter: ["aria-busy"] });
		if (location.hash === address) dispatchEvent(new Event("hashchange"));
		else location.hash = address;
	})`, "#/"+address))
}

// front is what the user can reach: the open dialog, or else the page.
const front = `(document.querySelector("dialog[open]") ?? document.body)`

func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(script(`document.body.innerText.replace(/\s+/g, " ").includes(%q)`, text))
	}
}

func (b *tab) seeNo(text string) {
	b.t.Helper()
	b.until(script(`!document.body.innerText.includes(%q)`, text))
}

// seeColumn waits until the table has just these cells under a title.
func (b *tab) seeColumn(title string, cells ...string) {
	b.t.Helper()
	b.until(script(`((table) => [...table.tBodies[0].rows].map((row) =>
		row.cells[[...table.rows[0].cells].findIndex((th) => th.textContent === %q)].textContent.trim()).join("|"))(`+front+`.querySelector("table")) === %q`,
		title, strings.Join(cells, "|")))
}

func control(label string) string {
	return script(`[...`+front+`.querySelectorAll("a, button, input")].find((e) => (e.ariaLabel ?? e.textContent) === %q)`, label)
}

// press uses a link, button or checkbox by keyboard, so every test shows that a mouse is not needed.
func (b *tab) press(label string) {
	b.t.Helper()
	b.until(`((e) => e && document.querySelector("main").ariaBusy !== "true" && (e.focus(), document.activeElement === e))(` + control(label) + `)`)
	key := kb.Enter
	if evaluate[bool](b, `document.activeElement.type === "checkbox"`) {
		key = " "
	}
	b.do(chromedp.KeyEvent(key))
}

// set takes pairs of a field's name and its new value.
func (b *tab) set(namesAndValues ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(namesAndValues, 2) {
		b.until(script(`((e) => {
			e.value = %q;
			for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, { bubbles: true }));
			return true;
		})(`+front+`.querySelector(%q))`, pair[1], ":is(input, select, textarea)[name="+pair[0]+"]"))
	}
}
