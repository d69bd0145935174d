package meter

// dispatch is the loop by which Go's compiler makes up for the lack of a goto.
// Nearly every function is
//
//	loop  block block ...  local.get pc  br_table ...  end CODE end CODE ...  end
//
// and each jump in CODE sets pc and branches to the loop. A check at the loop's
// head would thus tax every `if`. But a jump forward leads to a block that is
// still open, so it can branch there directly, which is faster than the
// original. Only the remaining branches to the loop can repeat, and get a check.
type dispatch struct {
	pc     uint32   // the local
	labels []uint32 // the br_table's, each of which names one of the blocks
	blocks uint32   // how many there are
	ended  uint32   // how many of them have ended, innermost first
}

// openDispatch copies a dispatch's head, if the loop just opened has one.
func (c *coder) openDispatch() bool {
	ahead := c.reader
	var d dispatch
	for ahead.accept(opBlock) {
		ahead.expect(typeEmpty)
		d.blocks++
	}
	ahead.expect(opLocalGet)
	d.pc = ahead.u32()
	ahead.expect(opBrTable)
	for range ahead.count() + 1 {
		label := ahead.u32()
		if ahead.err != nil || label >= d.blocks {
			return false
		}
		d.labels = append(d.labels, label)
	}

	c.frames[len(c.frames)-1].dispatch = &d
	for range d.blocks {
		c.frames = append(c.frames, frame{run: c.run, blockOf: &d})
	}
	c.copy(func() { c.reader = ahead })
	return true
}

// threadJump follows an i32.const. If that begins a jump forward, it puts out
// the rest of the jump with the branch made direct.
func (c *coder) threadJump(pc int64) {
	ahead := c.reader
	if !ahead.accept(opLocalSet) {
		return
	}
	local := ahead.u32()
	if !ahead.accept(opBr) {
		return
	}
	loop := ahead.u32()
	if ahead.err != nil || uint64(loop) >= uint64(len(c.frames)) {
		return
	}
	d := c.frames[len(c.frames)-1-int(loop)].dispatch
	if d == nil || d.pc != local || pc < 0 || pc >= int64(len(d.labels)) || d.labels[pc] < d.ended {
		return
	}
	block := loop - (d.blocks - d.labels[pc])
	c.reader = ahead
	c.out = appendIndexed(appendIndexed(c.out, opLocalSet, local), opBr, block)
	c.reach(block)
	c.run = 0
}
