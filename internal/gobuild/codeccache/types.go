//go:build go1.27

// Package codeccache fills the codecs' caches for the types that a program links. Package gobuild copies it into a guest, so it
// imports only the standard library, and its build constraints override the language version of the guest's module.
package codeccache

import (
	"cmp"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

const (
	// maxTypeCount bounds the memory and the time that a program with large generated packages spends here.
	maxTypeCount = 512
	// maxValueBytes excludes types whose zero value would grow the heap.
	maxValueBytes = 16 << 10
	// maxPointerDepth ends the search through a recursive type such as "type pointer *pointer".
	maxPointerDepth = 8
	// envNoSnapshot is abi.EnvNoSnapshot.
	envNoSnapshot = "SLUICE_NO_SNAPSHOT"
)

// Codec is an encoding that caches what it derives from a type.
type Codec struct {
	// fillCache must call no method of valueType or of its fields.
	fillCache func(valueType reflect.Type)
	// fillPools, unless nil, creates the buffers that the codec reuses.
	fillPools func()
}

// Fill fills the caches of codecs for the types of packages, which is a space-separated list in order of priority.
func Fill(packages string, codecs ...Codec) {
	if _, isSet := os.LookupEnv(envNoSnapshot); isSet {
		return
	}
	for _, valueType := range selectTypes(listLinkedTypes(), strings.Fields(packages)) {
		for _, codec := range codecs {
			codec.fillCacheSafely(valueType)
		}
	}
	// Garbage in the snapshot would bring every message closer to a collection. This one empties the pools, so they come last.
	runtime.GC()
	for _, codec := range codecs {
		if codec.fillPools != nil {
			codec.fillPools()
		}
	}
}

func (c Codec) fillCacheSafely(valueType reflect.Type) {
	defer func() { _ = recover() }() // The program may never have passed this type to the codec.
	c.fillCache(valueType)
}

// The runtime keeps these two functions for packages outside the standard library: see go.dev/issue/67401.

//go:linkname listTypeOffsets reflect.typelinks
func listTypeOffsets() (sections []unsafe.Pointer, offsets [][]int32)

//go:linkname resolveTypeOffset reflect.rtypeOff
func resolveTypeOffset(section unsafe.Pointer, offset int32) unsafe.Pointer

// listLinkedTypes returns the program's unnamed types. They include the pointer to each named one, even if it is local to a function.
func listLinkedTypes() (types []reflect.Type) {
	sections, offsets := listTypeOffsets()
	for i, section := range sections {
		for _, offset := range offsets[i] {
			emptyInterface := [2]unsafe.Pointer{resolveTypeOffset(section, offset)}
			types = append(types, reflect.TypeOf(*(*any)(unsafe.Pointer(&emptyInterface))))
		}
	}
	return types
}

// selectTypes returns the types that could hold a document of the program, and the types of their fields and elements.
func selectTypes(linked []reflect.Type, packages []string) []reflect.Type {
	priorities := map[string]int{"": 1}
	for i, path := range packages {
		priorities[path] = 2 * i
	}
	roots := slices.DeleteFunc(linked, func(t reflect.Type) bool {
		inner := findInnermostType(t)
		_, isListed := priorities[inner.PkgPath()]
		return !isListed || !isDocumentType(t, inner)
	})
	slices.SortStableFunc(roots, func(a, b reflect.Type) int {
		return cmp.Compare(priorities[findInnermostType(a).PkgPath()], priorities[findInnermostType(b).PkgPath()])
	})
	selection := typeSelection{isSelected: map[reflect.Type]bool{}}
	selection.add(reflect.TypeFor[map[string]any]())
	selection.add(reflect.TypeFor[[]any]())
	for _, root := range roots {
		if root.Kind() == reflect.Pointer {
			root = root.Elem()
		}
		selection.add(root)
	}
	return selection.types
}

// findInnermostType removes pointers, slices and maps from t, up to the first named type.
func findInnermostType(t reflect.Type) reflect.Type {
	for t.Name() == "" && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map) {
		t = t.Elem()
	}
	return t
}

// isDocumentType reports whether a codec could usefully process t, whose innermost type is inner.
func isDocumentType(t, inner reflect.Type) bool {
	switch inner.Kind() {
	case reflect.Struct:
		for field := range inner.Fields() {
			if field.IsExported() || field.Anonymous && inner.Name() != "" {
				return true
			}
		}
		return false
	case reflect.Slice, reflect.Map:
		return true
	case reflect.String, reflect.Int, reflect.Int64, reflect.Float64, reflect.Bool:
		return t.Kind() == reflect.Slice || t.Kind() == reflect.Map && t.Key().Kind() == reflect.String
	default:
		return false
	}
}

type typeSelection struct {
	types      []reflect.Type
	isSelected map[reflect.Type]bool
}

func (s *typeSelection) add(t reflect.Type) {
	if s.isSelected[t] || len(s.types) == maxTypeCount || t.Size() > maxValueBytes {
		return
	}
	s.isSelected[t], s.types = true, append(s.types, t)
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous {
				s.add(field.Type)
			}
		}
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		s.add(t.Elem())
	}
}

// findDecodedType returns the type that a codec reaches by following pointers from t. It returns nil if that would call a
// method of one of the interfaces, or allocate too much.
func findDecodedType(t reflect.Type, interfaces ...reflect.Type) reflect.Type {
	for range maxPointerDepth {
		if t.Size() > maxValueBytes || slices.ContainsFunc(interfaces, t.Implements) || slices.ContainsFunc(interfaces, reflect.PointerTo(t).Implements) {
			return nil
		}
		if t.Kind() != reflect.Pointer {
			return t
		}
		t = t.Elem()
	}
	return nil
}
