//go:build unix

package jq

import (
	"encoding/json"
	"syscall"
	"testing"
	"time"

	"github.com/itchyny/gojq"
)

const weatherBody = `{"coord":{"lon":139.74,"lat":35.65},"weather":[{"id":801,"main":"Clouds","description":"few clouds","icon":"02d"}],"base":"stations",` +
	`"main":{"temp":13.25,"feels_like":12.19,"temp_min":11.98,"temp_max":14.1,"pressure":1018,"humidity":60,"sea_level":1018,"grnd_level":1016},` +
	`"visibility":10000,"wind":{"speed":4.12,"deg":150},"clouds":{"all":20},"dt":1762400000,` +
	`"sys":{"type":2,"id":268395,"country":"JP","sunrise":1762376800,"sunset":1762414900},"timezone":32400,"id":1857144,"name":"Mita","cod":200}`

// BenchmarkPrograms goes from a body to the filtered body. The peer is what a
// plain Go server does: encoding/json around gojq, with no sandbox.
func BenchmarkPrograms(b *testing.B) {
	benchmarkModes(b, "weather/0.5KB", `{"観測所": "\(.name)", "気温": "\(.main.temp)度", "湿度": "\(.main.humidity)%"}`, weatherBody)
	for _, size := range []struct {
		name  string
		bytes int
	}{{"0.5KB", 300}, {"100KB", 100 << 10}, {"5MB", 5 << 20}} {
		body := listBody(size.bytes)
		for _, p := range listPrograms {
			benchmarkModes(b, p.name+"/"+size.name, p.source, body)
		}
	}
}

func benchmarkModes(b *testing.B, name, source, body string) {
	raw := []byte(body)
	for _, engine := range engineNames {
		b.Run(name+"/"+engine, func(b *testing.B) {
			filter := responseFilter(b, source, engine)
			measure(b, func() error {
				_, err := filter(raw)
				return err
			})
		})
	}
	b.Run(name+"/peer", func(b *testing.B) {
		query, _ := gojq.Parse(source)
		code, _ := gojq.Compile(query)
		measure(b, func() error {
			var value any
			err := json.Unmarshal(raw, &value)
			for outputs := code.Run(value); err == nil; {
				output, ok := outputs.Next()
				if !ok {
					break
				}
				_, err = json.Marshal(output)
			}
			return err
		})
	})
}

// measure also reports processor time, which counts the garbage collector's
// threads and not a busy machine's other work.
func measure(b *testing.B, once func() error) {
	if err := once(); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	start := processorTime()
	for b.Loop() {
		if err := once(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64((processorTime()-start).Nanoseconds())/1e3/float64(b.N), "cpu-µs/op")
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
