package fault

import (
	"errors"
	"testing"
	"time"
)

func TestTheCheckerFindsAnomaliesOfJobs(t *testing.T) {
	at := func(job string, second time.Duration, attempt int16, answer int8) JobDelivery {
		return JobDelivery{Job: job, Attempt: attempt, Answer: answer, Asked: Span{second * time.Second, second * time.Second}}
	}
	for want, c := range map[Anomaly]struct {
		deliveries []JobDelivery
		dead       []string
	}{
		"":            {[]JobDelivery{at("delayed-1", 1, 1, releaseJob), at("delayed-1", 2, 2, acceptJob)}, nil},
		LostJob:       {[]JobDelivery{at("plain-1", 1, 1, releaseJob)}, nil},
		ReturnedJob:   {[]JobDelivery{at("plain-1", 1, 1, acceptJob), at("plain-1", 2, 2, acceptJob)}, nil},
		EarlyJob:      {[]JobDelivery{at("delayed-1", 0, 1, acceptJob)}, nil},
		ForgottenTry:  {[]JobDelivery{at("plain-1", 1, 1, releaseJob), at("plain-1", 2, 1, acceptJob)}, nil},
		DoubledLetter: {[]JobDelivery{at("plain-1", 1, 1, rejectJob)}, []string{"plain-1", "plain-1"}},
		FalseLetter:   {[]JobDelivery{at("plain-1", 1, 1, acceptJob)}, []string{"plain-1"}},
	} {
		var h JobHistory
		for _, d := range c.deliveries {
			h.Sent(d.Job, 0)
			h.Delivered(d)
			h.Confirmed(d, d.Asked.End+time.Millisecond)
		}
		if got, _ := errors.AsType[Violation](h.Check(c.dead)); got.Anomaly != want {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}
