package streamline

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/host/sandbox/internal/wasm"
)

// maxGap is the longest run of zeros that is written out to join two segments.
const maxGap = 1 << 10

type dataSegment struct {
	offset  int64
	content []byte
}

// joinData returns the data section with the segments that lie close together
// joined. Go's linker leaves out each run of zeros, which makes tens of thousands
// of segments, and wazero spends time and memory on each in every instance.
func joinData(module wasm.Module) []byte {
	section := module[wasm.SectionData]
	segments, ok := readData(section)
	if !ok || module[wasm.SectionDataCount] != nil { // with that, code may name segments by number
		return section
	}
	slices.SortFunc(segments, func(a, b dataSegment) int { return cmp.Compare(a.offset, b.offset) })
	var joined []dataSegment
	room := int64(maxGrowth * len(section))
	for _, segment := range segments {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			gap := segment.offset - last.offset - int64(len(last.content))
			if gap < 0 { // they overlap, so their order matters
				return section
			}
			if gap <= min(maxGap, room) {
				last.content, room = append(append(last.content, make([]byte, gap)...), segment.content...), room-gap
				continue
			}
		}
		joined = append(joined, dataSegment{segment.offset, slices.Clone(segment.content)})
	}
	return writeData(joined)
}

// readData accepts only segments that are copied to a fixed place at the start.
func readData(section []byte) (segments []dataSegment, ok bool) {
	r := wasm.Reader{Rest: section}
	for count := r.Count(); count > 0 && r.Err == nil; count-- {
		r.Expect(0)
		r.Expect(wasm.OpI32Const)
		offset := r.Signed()
		r.Expect(wasm.OpEnd)
		segments = append(segments, dataSegment{offset, r.Sized()})
	}
	return segments, r.Err == nil
}

func writeData(segments []dataSegment) []byte {
	section := wasm.AppendU32(nil, uint32(len(segments)))
	for _, segment := range segments {
		section = wasm.AppendSigned(append(section, 0, wasm.OpI32Const), segment.offset)
		section = wasm.AppendSized(append(section, wasm.OpEnd), segment.content)
	}
	return section
}
