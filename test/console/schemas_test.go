package console

import (
	"net/http"
	"testing"
)

func TestRegisterCheckAndCompareSchemas(t *testing.T) {
	with := func(field string) string {
		return `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}` + field + `]}`
	}
	b := start(t).open(http.StatusConflict)
	b.visit("schemas")
	b.press("Register schema")
	b.set("subject", "orders-value", "schema", with(""))
	b.press("Check compatibility")
	b.see("Compatible: it can be registered")
	b.press("Register")
	b.see("Versions 1", "Compatibility backward")

	b.press("New version")
	b.set("schema", with(`,{"name":"note","type":"string"}`))
	b.press("Check compatibility")
	b.see("Not compatible", "note")
	b.press("Register")
	b.until(`document.querySelector("dialog [role=alert]:not([hidden])")`)
	b.set("schema", with(`,{"name":"note","type":"string","default":""}`))
	b.press("Register")
	b.see("Versions 2")

	b.set("against", "1")
	b.until(`[...document.querySelectorAll("ins")].some((line) => line.textContent.includes('"name": "note"'))`)
	b.until(`![...document.querySelectorAll("ins, del")].some((line) => line.textContent.includes("Order"))`)

	b.press("Set compatibility")
	b.set("level", "FULL_TRANSITIVE")
	b.press("Save")
	b.see("Compatibility full transitive")
	b.press("Delete")
	b.set("name", "orders-value")
	b.press("Delete subject")
	b.see("No schemas yet")
}
