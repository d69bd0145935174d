//go:build linux

package main

import (
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strings"
)

func tableHead(hasBaseline bool) string {
	names, rules := "| Case | Server | CPU µs | × nginx | × best peer | calls/s | p50 ms | p99 ms | MB |", "|---|---|--:|--:|--:|--:|--:|--:|--:|"
	if hasBaseline {
		names, rules = names+" × base |", rules+"--:|"
	}
	return names + "\n" + rules + "\n"
}

func (e *entry) microseconds() float64 { return float64(e.median().cpuPerCall.Nanoseconds()) / 1000 }

func printRows(c *benchCase, entries []*entry) {
	floor, bestPeer := math.Inf(1), math.Inf(1)
	for _, e := range entries {
		if e.isFloor {
			floor = e.microseconds()
		} else if e.isPeer {
			bestPeer = min(bestPeer, e.microseconds())
		}
	}
	name := c.name
	for i, e := range entries {
		if e.isBaseline {
			continue
		}
		ratio := func(base float64, applies bool) string {
			if math.IsInf(base, 1) || !applies {
				return ""
			}
			return fmt.Sprintf("%.2f", e.microseconds()/base)
		}
		r := e.median()
		fmt.Printf("| %s | %s | %.1f | %s | %s | %.0f | %.2f | %.2f | %.0f |%s\n", name, e.name, e.microseconds(),
			ratio(floor, !e.isFloor), ratio(bestPeer, !e.isFloor && !e.isPeer), r.report.CallsPerSecond, r.report.Latency.P50, r.report.Latency.P99, r.residentMB,
			baselineCell(e, entries[i+1:]))
		name = ""
	}
}

// writeChart draws a case's CPU per call as bars. One that would dwarf the others is cut off.
func writeChart(path string, c *benchCase, entries []*entry) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.isBaseline })
	const rowHeight, top, left, width = 26, 44, 230, 440
	entries = slices.SortedFunc(slices.Values(entries), func(a, b *entry) int { return int(a.median().cpuPerCall - b.median().cpuPerCall) })
	scale := 1.15 * entries[max(len(entries)-2, 0)].microseconds()

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="780" height="%d" font-family="sans-serif" font-size="13" fill="#1f2937">`+"\n", top+rowHeight*len(entries)+12)
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" rx="8" fill="#fff"/><text x="16" y="26" font-weight="bold">CPU per call, %s reply</text>`+"\n", html.EscapeString(c.name))
	for i, e := range entries {
		colour, note := "#0e7490", ""
		if e.isFloor || e.isPeer {
			colour = "#9ca3af"
		}
		if e.microseconds() > scale {
			note = " (cut)"
		}
		y, length := top+rowHeight*i, width*min(e.microseconds()/scale, 1)
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="18" fill="%s"/><text x="%.1f" y="%d">%.0f µs%s</text>`+"\n",
			left-8, y+14, html.EscapeString(e.name), left, y, length, colour, left+length+6, y+14, e.microseconds(), note)
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
