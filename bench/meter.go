package bench

import (
	"syscall"
	"time"

	"splav/bench/launch"
)

// cost is what a stretch of work took.
type cost struct {
	elapsed   time.Duration
	clientCPU time.Duration
	// brokers holds their CPU and writes during the work and their memory after
	// it. It is zero when the cluster is someone else's.
	brokers launch.Usage
}

func (t *trial) measure(work func() error) (cost, error) {
	before, err := t.costSoFar()
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	elapsed := time.Since(began)
	spent, err := t.costSoFar()
	spent.elapsed = elapsed
	spent.clientCPU -= before.clientCPU
	spent.brokers.CPU -= before.brokers.CPU
	spent.brokers.WrittenBytes -= before.brokers.WrittenBytes
	return spent, err
}

func (t *trial) costSoFar() (total cost, err error) {
	var self syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &self); err != nil {
		return cost{}, err
	}
	total.clientCPU = time.Duration(self.Utime.Nano() + self.Stime.Nano())
	if t.target.Cluster != nil {
		total.brokers, err = t.target.Cluster.Usage()
	}
	return total, err
}

// reportBytes reports work that is counted in bytes of record values.
func (t *trial) reportBytes(spent cost, bytes int64) {
	t.report("throughput", float64(bytes)/megabyte/spent.elapsed.Seconds(), "MB/s", Higher)
	t.reportCost(spent, float64(bytes)/gigabyte, "s/GB")
}

// reportCount reports work that is counted in records or commits.
func (t *trial) reportCount(spent cost, count int64, things string) {
	t.report("throughput", float64(count)/spent.elapsed.Seconds(), things+"/s", Higher)
	t.reportCost(spent, float64(count)/1e6, "s/million")
}

func (t *trial) reportCost(spent cost, units float64, cpuUnit string) {
	if t.target.Cluster != nil {
		t.report("broker CPU", spent.brokers.CPU.Seconds()/units, cpuUnit, Lower)
	}
	t.report("client CPU", spent.clientCPU.Seconds()/units, cpuUnit, Neither)
	t.reportMemory(spent)
}

func (t *trial) reportMemory(spent cost) {
	if t.target.Cluster != nil {
		t.report("broker memory", float64(spent.brokers.ResidentBytes)/megabyte, "MB", Lower)
	}
}
