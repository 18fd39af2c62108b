package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/console"
	"splav/protocol"
)

const maxAPIReplyBytes = 256 << 20

// apiClient calls the HTTP side of one node.
type apiClient struct {
	url  string
	http *http.Client
}

// connectAPI finds a node among --brokers, and asks it where it serves HTTP.
func (f *clientFlags) connectAPI(ctx context.Context) (*apiClient, error) {
	s, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	c := new(apiClient)
	if c.url, err = askHTTPURL(ctx, s.raw.SeedBrokers()[0]); err != nil {
		return nil, err
	}
	if c.url == "" {
		return nil, fmt.Errorf("this command needs splav's HTTP API, which %s does not serve", f.answered)
	}
	transport, err := f.secureHTTP(c.url, &http.Transport{TLSHandshakeTimeout: answerTimeout, MaxIdleConnsPerHost: 64})
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c, err
}

// askHTTPURL returns "" for a node without HTTP, and for Apache Kafka.
func askHTTPURL(ctx context.Context, node kmsg.Requestor) (url string, err error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = protocol.OwnSoftwareName, "1"
	response, err := request.RequestWith(ctx, node)
	if err != nil {
		return "", err
	}
	response.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == protocol.HTTPURLTag {
			url = string(value)
		}
	})
	return url, nil
}

// callAPI sends a request and reads its reply; either may be console.None. The
// caller escapes the path. A refusal is a *console.Error.
func callAPI[Reply, Request any](ctx context.Context, c *apiClient, method, path string, request Request) (reply Reply, err error) {
	var body []byte
	if _, empty := any(request).(console.None); !empty {
		if body, err = json.Marshal(request); err != nil {
			return reply, err
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(outgoing)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAPIReplyBytes))
	switch {
	case response.StatusCode == http.StatusNoContent:
		return reply, nil
	case response.StatusCode < http.StatusMultipleChoices:
		return reply, decoder.Decode(&reply)
	}
	refused := &console.Error{Status: response.StatusCode}
	if decoder.Decode(refused) != nil || refused.Message == "" {
		refused.Message = c.url + " answered " + response.Status
	}
	return reply, refused
}
