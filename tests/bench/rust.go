package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/work"
)

func init() {
	for _, r := range []rustWorkload{
		{"telemetry", "../../modules/telemetry", generateTelemetryBatches, summariseTelemetry, 0.334},
		{"transform", "guests/rust-transform", generateOrders, work.Transform, 0.334},
		{"echo", "guests/rust-echo", generateOrders, func(b []byte) ([]byte, error) { return b, nil }, 0},
	} {
		s := scenario{name: "rust/" + r.name, subject: r.onSluice, target: r.target}
		if r.target > 0 {
			s.peer, s.baseline = "native Go, encoding/json", func(e *env) round { return r.newCallRound(e, r.native) }
		}
		register(s)
	}
}

// rustWorkload is a Rust guest, and the same work in Go.
type rustWorkload struct {
	name, crate string
	inputs      func(*env) documents
	native      func([]byte) ([]byte, error)
	target      float64
}

func (r rustWorkload) newCallRound(e *env, call func([]byte) ([]byte, error)) round {
	inputs := r.inputs(e)
	outputs := make(documents, len(inputs))
	for i, input := range inputs {
		var err error
		outputs[i], err = r.native(input)
		e.check(err)
	}
	return e.newSerialRound(func(i int) ([]byte, error) { return call(inputs.at(i)) }, outputs.check)
}

func (r rustWorkload) onSluice(e *env) round {
	module, err := guestbuild.CompileRust(e.ctx, r.crate)
	e.check(err)
	rt, config := e.openRuntime(onDisk), map[string]string{}
	for sensor, limit := range sensorLimits {
		config["limit."+sensor] = fmt.Sprint(limit)
	}
	_, err = rt.Deploy(e.ctx, runtime.Channel{Name: r.name, Module: module, Settings: &runtime.Settings{Config: config}})
	e.check(err)
	return r.newCallRound(e, func(document []byte) ([]byte, error) {
		result, err := rt.Call(e.ctx, r.name, runtime.Message{Document: document})
		if err == nil && !result.Succeeded() {
			err = errors.New(result.ErrorDetail)
		}
		return result.Document, err
	})
}

var sensorLimits = map[string]float64{"celsius": 90, "humidity": 95}

// generateTelemetryBatches generates the telemetry example's inputs, of about documentBytes each.
func generateTelemetryBatches(*env) documents {
	random, sensors := rand.New(rand.NewPCG(seed, 0)), []string{"celsius", "humidity", "volts"}
	all := make(documents, 256)
	for i := range all {
		batch := fmt.Appendf(nil, `{"device":"device-%d","readings":[`, random.IntN(1e6))
		for len(batch) < documentBytes-32 {
			at := time.Unix(1.8e9+random.Int64N(1e6), 0).UTC().Format(time.RFC3339)
			batch = fmt.Appendf(batch, `{"at":%q,"sensor":%q,"value":%.2f},`, at, sensors[random.IntN(len(sensors))], 100*random.Float64())
		}
		all[i] = append(batch[:len(batch)-1], "]}"...)
	}
	return all
}

// summariseTelemetry is the telemetry example, ported to Go.
func summariseTelemetry(document []byte) ([]byte, error) {
	var batch struct {
		Device   string `json:"device"`
		Readings []struct {
			Sensor string  `json:"sensor"`
			Value  float64 `json:"value"`
		} `json:"readings"`
	}
	if err := json.Unmarshal(document, &batch); err != nil {
		return nil, err
	}
	type summary struct {
		Count int     `json:"count"`
		Min   float64 `json:"min"`
		Max   float64 `json:"max"`
		Mean  float64 `json:"mean"`
		Alarm bool    `json:"alarm"`
		sum   float64
	}
	sensors := map[string]*summary{}
	for _, reading := range batch.Readings {
		s := sensors[reading.Sensor]
		if s == nil {
			s = &summary{Min: reading.Value, Max: reading.Value}
			sensors[reading.Sensor] = s
		}
		s.Count, s.sum = s.Count+1, s.sum+reading.Value
		s.Min, s.Max = min(s.Min, reading.Value), max(s.Max, reading.Value)
	}
	for sensor, s := range sensors {
		limit, limited := sensorLimits[sensor]
		s.Mean, s.Alarm = math.Round(s.sum/float64(s.Count)*1000)/1000, limited && s.Max > limit
	}
	return json.Marshal(struct {
		Device  string              `json:"device"`
		Sensors map[string]*summary `json:"sensors"`
	}{batch.Device, sensors})
}
