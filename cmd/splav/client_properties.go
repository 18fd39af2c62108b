package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"splav/settings"
)

// readFile takes the Java client's names and librdkafka's, and passes over all
// that is not about connecting, so that one file serves every tool.
func (s *clientSecurity) readFile(name string) error {
	values, err := readProperties(name)
	if err != nil {
		return err
	}
	get := func(names ...string) (value string) {
		for _, name := range names {
			value = cmp.Or(value, strings.TrimSpace(values[name]))
		}
		return value
	}
	s.brokers = get("bootstrap.servers")

	protocol := strings.ToUpper(cmp.Or(get("security.protocol"), "PLAINTEXT"))
	if !regexp.MustCompile(`^(SASL_)?(PLAINTEXT|SSL)$`).MatchString(protocol) {
		return fmt.Errorf("security.protocol is %q; want PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", protocol)
	}
	if s.useTLS = strings.HasSuffix(protocol, "SSL"); s.useTLS {
		s.certificates = settings.Certificates{
			KeystoreFile: get("ssl.keystore.location", "ssl.certificate.location"), KeyFile: get("ssl.key.location"),
			TruststoreFile: get("ssl.truststore.location", "ssl.ca.location"),
			Chain:          get("ssl.keystore.certificate.chain"), Key: get("ssl.keystore.key"), Trusted: get("ssl.truststore.certificates"),
		}
		algorithm, set := values["ssl.endpoint.identification.algorithm"]
		s.anyHostName = set && (algorithm == "" || algorithm == "none")
	}
	if !strings.HasPrefix(protocol, "SASL") {
		return nil
	}

	jaas, err := parseJAAS(get("sasl.jaas.config"))
	if err != nil {
		return err
	}
	s.mechanism = cmp.Or(get("sasl.mechanism", "sasl.mechanisms"), settings.ScramSHA256)
	s.user, s.password = cmp.Or(jaas["username"], get("sasl.username")), cmp.Or(jaas["password"], get("sasl.password"))
	endpoint := get("sasl.oauthbearer.token.endpoint.url")
	if file, local := strings.CutPrefix(endpoint, "file:"); local {
		s.token = tokenInFile(strings.TrimPrefix(file, "//"))
	} else if endpoint != "" {
		s.token = tokenFromIssuer(clientcredentials.Config{
			TokenURL:     endpoint,
			ClientID:     cmp.Or(get("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"), jaas["clientId"]),
			ClientSecret: cmp.Or(get("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"), jaas["clientSecret"]),
			Scopes:       strings.Fields(cmp.Or(get("sasl.oauthbearer.scope"), jaas["scope"])),
		})
	}
	return nil
}

func tokenFromIssuer(config clientcredentials.Config) func(context.Context) (string, error) {
	client := &http.Client{Timeout: answerTimeout}
	source := config.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	return func(context.Context) (string, error) {
		token, err := source.Token()
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}
}

// parseJAAS reads the options of one login module. Its error quotes nothing, for the password's sake.
func parseJAAS(text string) (map[string]string, error) {
	if text == "" {
		return nil, nil
	}
	const option = `\s+([\w.]+)\s*=\s*(?:"((?:\\.|[^\\"])*)"|'((?:\\.|[^\\'])*)'|([^\s;"']+))`
	module := regexp.MustCompile(`^[\w.$]+\s+\w+((?:` + option + `)*)\s*;?$`).FindStringSubmatch(text)
	if module == nil {
		return nil, errors.New(`sasl.jaas.config is not of the form: LoginModule required username="..." password="...";`)
	}
	options, escape := map[string]string{}, regexp.MustCompile(`\\(.)`)
	for _, match := range regexp.MustCompile(option).FindAllStringSubmatch(module[1], -1) {
		options[match[1]] = escape.ReplaceAllString(match[2]+match[3], "$1") + match[4]
	}
	return options, nil
}
