package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"
)

// A report is a command's result. It is printed as JSON, or prints itself.
type report interface{ print(*page) }

func printReport(w io.Writer, r report, asJSON bool) error {
	if asJSON {
		return newJSONEncoder(w).Encode(r)
	}
	p := page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	r.print(&p)
	return p.columns.Flush()
}

func newJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// A page is text for people. Names on it come from any client of the cluster, so
// everything is escaped. Adjacent rows form a table.
type page struct{ columns *tabwriter.Writer }

func (p *page) row(cells ...string) {
	for i, cell := range cells {
		if cells[i] = printable(cell); cell == "" {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(p.columns, strings.Join(cells, "\t"))
}

func (p *page) line(text string) { fmt.Fprintln(p.columns, printable(text)) }

// deletion says what was deleted, or would be.
func (p *page) deletion(what string, executed bool) {
	p.outcome("Deleted", "Would delete", what, executed)
}

func (p *page) outcome(did, would, what string, executed bool) {
	if executed {
		p.line(did + " " + what)
		return
	}
	p.line(would + " " + what)
	p.line(executeHint)
}

// printable escapes whatever a terminal would act on instead of showing.
func printable(text string) string { return escape(text, "") }

// printableLines is printable for text that may have its own line breaks and tabs.
func printableLines(text string) string { return escape(text, "\n\t") }

func escape(text, kept string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if invalid || (unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune(kept, r)) {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

type integer interface {
	~int | ~int16 | ~int32 | ~int64
}

func number[N integer](n N) string { return strconv.FormatInt(int64(n), 10) }

// optional prints a number that may be unknown.
func optional[N integer](n *N) string {
	if n == nil {
		return ""
	}
	return number(*n)
}

// known turns Kafka's -1 into nil.
func known[N integer](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

func numbers(ids []int32) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = number(id)
	}
	return strings.Join(texts, ",")
}

func count[N integer](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}
