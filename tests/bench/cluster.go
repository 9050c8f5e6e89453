package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

// maxImbalance is the largest allowed deviation of a master's share of the load from an equal share.
const maxImbalance = 0.2

func init() {
	register(scenario{name: "cluster/300-tenants", subject: emitOnCluster("cluster/300-tenants", 300)})
	register(scenario{name: "cluster/1-tenant", subject: emitOnCluster("cluster/1-tenant", 1)})
}

// emitOnCluster gives each tenant the same number of messages, and prints what they cost the masters.
// A round includes reading every outcome, and the masters' CPU time includes that too.
func emitOnCluster(name string, count int) setupFunc {
	return func(e *env) round {
		cluster := redistest.StartCluster(e, redistest.Options{})
		rt := e.openRuntime(func(e *env) (queues.Store, error) { return redisqueue.Open(e.ctx, cluster.URL()) })
		tenants, module, inputs := make([]*runtime.Runtime, count), e.buildGuest("echo"), generateOrders(e)
		for i := range tenants {
			tenant := "tenant-" + strconv.Itoa(i)
			_, err := rt.Tenants().Put(e.ctx, tenant, runtime.Caps{})
			e.check(err)
			tenants[i] = rt.Tenant(tenant)
			_, err = tenants[i].Deploy(e.ctx, runtime.Channel{Name: "echo", Module: module})
			e.check(err)
		}
		masters := cluster.Masters()
		cpuUsed, messages := make([]float64, len(masters)), 0
		e.Cleanup(func() { printLoad(name, masters, cpuUsed, messages, count > 1) })
		return func() (s sample) {
			for i, master := range masters {
				cpuUsed[i] -= readCPUSeconds(master)
			}
			ids, start := make([]string, roundMessages), time.Now()
			s.latencies = make([]time.Duration, roundMessages)
			s.allocations = countAllocations(func() {
				runRoundInParallel(e, func(i int) (err error) {
					sent := time.Now()
					ids[i], err = tenants[i%count].Emit(e.ctx, "echo", runtime.Message{Document: inputs.at(i)})
					s.latencies[i] = time.Since(sent)
					return err
				})
				runRoundInParallel(e, func(i int) error {
					status, err := tenants[i%count].Await(e.ctx, ids[i])
					if err != nil {
						return err
					}
					return inputs.check(i, status.Document)
				})
			})
			s.elapsed, messages = time.Since(start), messages+roundMessages
			for i, master := range masters {
				cpuUsed[i] += readCPUSeconds(master)
			}
			return s
		}
	}
}

func readInfoNumber(server *redistest.Server, section, name string) float64 {
	number, _ := strconv.ParseFloat(server.AdminClient().InfoMap(context.Background(), section).Item(section, name), 64)
	return number
}

func readCPUSeconds(server *redistest.Server) float64 {
	return readInfoNumber(server, "CPU", "used_cpu_user") + readInfoNumber(server, "CPU", "used_cpu_sys")
}

func printLoad(name string, masters []*redistest.Server, cpuUsed []float64, messages int, expectBalance bool) {
	var total, connections float64
	for i, master := range masters {
		total += cpuUsed[i]
		connections += readInfoNumber(master, "Clients", "connected_clients") - 1 // Excludes this connection.
	}
	shares, target, isBalanced := "shares", "", true
	if expectBalance {
		target = fmt.Sprintf("within %g%% of even", 100*maxImbalance)
	}
	for _, seconds := range cpuUsed {
		shares += fmt.Sprintf(" %.1f%%", 100*seconds/total)
		isBalanced = isBalanced && math.Abs(seconds/total*float64(len(masters))-1) <= maxImbalance
	}
	printFigure(name+"/masters", fmt.Sprintf("%s; %.0f connections; %.0f messages for a second of Redis CPU time",
		shares, connections, float64(messages)/total), target, isBalanced)
}
