package pack

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// A bundle is an executable, a gzipped pack, the length of that in eight
// big-endian bytes, and this mark. Loaders ignore what follows an executable.
const (
	bundleMark  = "\x00sluice bundle\x00\x00"
	trailerSize = 8 + len(bundleMark)
)

// Bundle returns the executable at a path with the pack in it, in place of any
// that it had. The pack's variables are left out.
func (p *Pack) Bundle(executable string) ([]byte, error) {
	encoded, err := (&Pack{Format: p.Format, Sources: p.Sources, Files: p.Files}).Encode()
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(executable)
	if err != nil {
		return nil, err
	}
	if start, _, ok := locate(bytes.NewReader(program), int64(len(program))); ok {
		program = program[:start]
	}
	out := bytes.NewBuffer(program)
	compressor := gzip.NewWriter(out)
	_, err = compressor.Write(encoded)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	return append(binary.BigEndian.AppendUint64(out.Bytes(), uint64(out.Len()-len(program))), bundleMark...), nil
}

// Bundled returns the pack in the executable at a path, or nil if it has none.
func Bundled(executable string) (*Pack, error) {
	file, err := os.Open(executable)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	start, length, ok := locate(file, size)
	if !ok {
		return nil, nil
	}
	var encoded []byte
	decompressor, err := gzip.NewReader(io.NewSectionReader(file, start, length))
	if err == nil {
		encoded, err = io.ReadAll(io.LimitReader(decompressor, MaxBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("the bundle is damaged: %w", err)
	}
	return Decode(encoded)
}

func locate(file io.ReaderAt, size int64) (start, length int64, ok bool) {
	var trailer [trailerSize]byte
	end := size - int64(trailerSize)
	if _, err := file.ReadAt(trailer[:], end); err != nil || string(trailer[8:]) != bundleMark {
		return 0, 0, false
	}
	length = int64(min(binary.BigEndian.Uint64(trailer[:8]), uint64(end)))
	return end - length, length, true
}
