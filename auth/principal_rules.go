package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// principalRules is Kafka's ssl.principal.mapping.rules. The first that matches decides.
type principalRules []principalRule

type principalRule struct {
	pattern     *regexp.Regexp // nil for DEFAULT
	replacement string
	letterCase  string // L, U or empty
}

var (
	nextRule = regexp.MustCompile(`^\s*(?:DEFAULT|(RULE):((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)`)
	// javaReplacement finds what Java and Go read differently in a replacement.
	javaReplacement = regexp.MustCompile(`\\.|\$\d`)
)

func parsePrincipalRules(text string) (rules principalRules, err error) {
	for text != "" {
		match := nextRule.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("ssl.principal.mapping.rules: %.100q is neither DEFAULT nor RULE:pattern/replacement/[LU]", text)
		}
		text = text[len(match[0]):]
		rule := principalRule{letterCase: match[4], replacement: javaReplacement.ReplaceAllStringFunc(match[3], func(part string) string {
			if part[0] == '$' {
				return "${" + part[1:] + "}"
			}
			return strings.ReplaceAll(part[1:], "$", "$$")
		})}
		if match[1] != "" {
			if rule.pattern, err = regexp.Compile(`^(?:` + match[2] + `)$`); err != nil {
				return nil, fmt.Errorf("ssl.principal.mapping.rules: %w", err)
			}
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (rules principalRules) userName(subject string) (string, error) {
	for _, rule := range rules {
		if rule.pattern == nil {
			return subject, nil
		}
		if !rule.pattern.MatchString(subject) {
			continue
		}
		switch name := rule.pattern.ReplaceAllString(subject, rule.replacement); rule.letterCase {
		case "L":
			return strings.ToLower(name), nil
		case "U":
			return strings.ToUpper(name), nil
		default:
			return name, nil
		}
	}
	return "", fmt.Errorf("none of ssl.principal.mapping.rules matches %.300q", subject)
}

// attributeKeywords are those of RFC 2253.
var attributeKeywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

// attributeSET is one part of a subject. Package asn1 goes by the end of its name.
type attributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// subjectOf writes a subject as Java does, so that a Kafka's rules and ACLs carry
// over. Go's own form has another order, and fewer keywords.
func subjectOf(certificate *x509.Certificate) (string, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(certificate.RawSubject, &sets); err != nil {
		return "", fmt.Errorf("the certificate's subject: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		var attributes []string
		for _, a := range set {
			var text string
			keyword, known := attributeKeywords[a.Type.String()]
			if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); known && err == nil {
				escaped := strings.TrimPrefix(pkix.Name{CommonName: text}.String(), "CN=")
				attributes = append(attributes, keyword+"="+escaped)
			} else {
				attributes = append(attributes, fmt.Sprintf("%s=#%x", a.Type, a.Value.FullBytes))
			}
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}
