//go:build interop

package admin_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func promtool(metrics string) (string, error) {
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(metrics)
	remarks, err := check.CombinedOutput()
	return string(remarks), err
}

func TestInteropPromtool(t *testing.T) {
	gateway, _ := startMetered(t, "upstream_health_metrics: true, status_code_metrics: true")
	if remarks, err := promtool(scraper(t, gateway)()); err != nil {
		t.Fatalf("%v\n%s", err, remarks)
	}

	// Kong's names are kept for its dashboards, though these break two rules of style.
	kongsStyle := regexp.MustCompile(`(?m)^(kong_\w+_ms metric names should not contain abbreviated units|kong_bandwidth_bytes counter metrics should have "_total" suffix)\n`)
	gateway, _ = startMetered(t, allMetrics)
	remarks, _ := promtool(scraper(t, gateway)())
	if len(kongsStyle.FindAllString(remarks, -1)) != 5 || kongsStyle.ReplaceAllString(remarks, "") != "" {
		t.Errorf("promtool says:\n%s", remarks)
	}
}
