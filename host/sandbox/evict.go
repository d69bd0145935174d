package sandbox

import "github.com/sluice/sluice/mcp/budget"

var errEvicted = failure("was stopped: its caller or route held most of the memory for filters, and another needed some")

// evictFor stops a call of whoever holds too much of the memory, so that the
// instance can grow by some bytes. It waits until that call's memory is free, and
// reports whether there was such a call.
func (in *instance) evictFor(bytes int64) bool {
	call := in.long()
	processors.Lock()
	victim := chooseVictim(call.Owner, bytes, func(o budget.Owner) string { return o.Caller })
	if victim == nil {
		victim = chooseVictim(call.Owner, bytes, func(o budget.Owner) string { return o.Route })
	}
	if victim != nil && !victim.isEvicted() {
		close(victim.evicted)
	}
	processors.Unlock()
	if victim == nil {
		return false
	}
	call.leaveProcessor()
	waitFrom := now()
	defer func() { in.watch.resumed += now() - waitFrom }()
	select {
	case <-victim.ended:
		return true
	case <-call.evicted:
		return false
	}
}

// chooseVictim returns the largest call of the group that holds the most memory,
// if that is over a quarter of all, and over twice what the owner's group would hold.
func chooseVictim(owner budget.Owner, bytes int64, groupOf func(budget.Owner) string) *longCall {
	held, largest := map[string]int64{}, map[string]*longCall{}
	for call := range processors.calls {
		group, size := groupOf(call.Owner), call.memory.size.Load()
		if held[group] += size; largest[group] == nil || size > largest[group].memory.size.Load() {
			largest[group] = call
		}
	}
	var victim *longCall
	most := max(memoryCap()/4, 2*(held[groupOf(owner)]+bytes))
	for group, sum := range held {
		if sum > most {
			victim, most = largest[group], sum
		}
	}
	return victim
}
