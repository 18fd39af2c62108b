package fault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"splav/cluster"
	"splav/console"
)

const defaultResizeSeeds = 2

func TestNothingIsLostWhileResizing(t *testing.T) {
	first, count := seedRange(defaultResizeSeeds)
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := newSimulationOf(seed, ElasticNodes)
				defer s.close()
				result := Resize(t.Context(), s, Options{Seed: seed, Duration: 2 * time.Second, Pace: 250 * time.Millisecond, Patience: time.Minute, Light: true})
				if result.Err != nil {
					t.Errorf("go test ./internal/fault -run Resizing -seed %d\n%v\n\nschedule:\n%s\nlogs:\n%s", seed, result.Err, result.Schedule, s.journal)
				}
			})
		})
	}
}

var _ Elastic = (*simulation)(nil)

func (s *simulation) Join(node, through int32) {
	s.afflict(node, func(m *machine) { m.join = host(through) + ":9192" })
}

func (s *simulation) Operate(ctx context.Context, through int32, leaving ...int32) error {
	request := console.OperationRequest{Kind: console.Rebalance, Nodes: leaving, Execute: true}
	for _, node := range leaving {
		request.Kind = console.Decommission
		s.afflict(node, func(m *machine) { m.isLeaving = true })
	}
	body, err := json.Marshal(request)
	if err == nil {
		_, err = s.callAPI(ctx, through, http.MethodPost, body)
	}
	if err != nil && strings.Contains(err.Error(), "removed already") {
		return nil
	}
	for status := (console.OperationStatus{}); err == nil && status.State != cluster.OperationDone; sleep(ctx, 2*retryPause) {
		if body, err = s.callAPI(ctx, through, http.MethodGet, nil); err == nil {
			err = json.Unmarshal(body, &status)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("it has come to %+v", status)
		}
	}
	return err
}

func (s *simulation) callAPI(ctx context.Context, node int32, method string, body []byte) ([]byte, error) {
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return s.Dial(ctx, host(node)+":8081") },
	}}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+host(node)+":8081"+console.OperationPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(string(body))
	}
	return body, err
}
