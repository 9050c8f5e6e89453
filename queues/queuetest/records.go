package queuetest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sluice/sluice/queues"
)

var recordCases = testCases{
	"values of any size": func(f *fixture) {
		for i, size := range []int{0, 1, 1024, 1025, 1 << 20, 3, 70_000, 0} {
			value := generateBytes(i, size)
			f.commit(queues.Commit{Sets: []queues.Record{{Key: "k", Value: value}}})
			for _, got := range append(f.scan(queues.ScanRequest{Limit: 9}), f.getRecord("k")) {
				f.require(bytes.Equal(got.Value, value) && got.Version != 0 && got.Expires.IsZero(), "a value of %d bytes changed", size)
			}
			f.requireEqual("bytes", f.measureTenant().Bytes, int64(size))
		}
	},
	"Get returns a record for each key": func(f *fixture) {
		f.commit(queues.Commit{Sets: newRecords("a", "b")})
		f.requireEqual("records for no keys", len(f.getRecords()), 0)
		got := f.getRecords("b", "absent", "a", "b")
		for i, expected := range []string{"b", "", "a", "b"} {
			f.requireEqual("value", string(got[i].Value), expected)
			f.require((got[i].Version == 0) == (expected == ""), "version %d for the value %q", got[i].Version, expected)
		}
	},
	"a version is never reused": func(f *fixture) {
		seen := map[uint64]bool{0: true}
		for _, intervening := range []queues.Commit{
			{}, {}, {Deletes: []string{"k"}}, {Clears: []string{""}},
			{Sets: []queues.Record{{Key: "k", Expires: f.now().Add(-longDuration)}}},
		} {
			f.commit(intervening)
			f.commit(queues.Commit{Sets: []queues.Record{{Key: "k", Value: []byte("same"), Version: 1}}})
			version := f.getRecord("k").Version
			f.require(!seen[version], "version %d was reused", version)
			seen[version] = true
		}
	},
	"Deletes and Clears": func(f *fixture) {
		f.commit(queues.Commit{Sets: newRecords("a", "a/", "a/1", "a/\xff\xff", "a0", "b", "b1", "\xff", "\xff\xff")})
		f.commit(queues.Commit{Deletes: []string{"b"}, Clears: []string{"a/", "\xff", "*"}})
		f.requireStoredKeys("", "a", "a0", "b1")
		many := make([]string, 1500)
		for i := range many {
			many[i] = fmt.Sprint("many/", i)
		}
		f.commit(queues.Commit{Sets: newRecords(many...)})
		f.commit(queues.Commit{Clears: []string{""}})
		f.requireEmptyTenant()
	},
	"an expired record is absent": func(f *fixture) {
		sets, now := newRecords("a", "b", "c", "d", "e"), f.now()
		for i := range sets {
			sets[i].Expires = now.Add(shortDuration)
		}
		sets[3].Expires = now.Add(longDuration)
		f.commit(queues.Commit{Sets: sets})
		f.commit(queues.Commit{Sets: newRecords("e")})
		f.sleep(shortDuration)
		got := f.getRecord("a")
		f.require(got.Version == 0 && len(got.Value) == 0, "an expired record is %+v", got)
		f.requireTimeBetween("Expires", f.getRecord("d").Expires, sets[3].Expires, sets[3].Expires)
		f.requireRecordKeys(f.scan(queues.ScanRequest{Limit: 2}), "d", "e")
		f.commit(queues.Commit{VersionGuards: []queues.VersionGuard{{Key: "a"}}, Sets: newRecords("a")})
		f.requireStoredKeys("", "a", "d", "e")
	},
	"Persists": func(f *fixture) {
		sets, now := newRecords("a/expired", "a/long", "a/short", "b"), f.now()
		sets[0].Expires, sets[1].Expires, sets[3].Expires = now.Add(-longDuration), now.Add(longDuration), now.Add(longDuration)
		f.commit(queues.Commit{Sets: sets})
		version := f.getRecord("a/long").Version
		f.commit(queues.Commit{Persists: []string{"a/"}})
		f.requireStoredKeys("", "a/long", "a/short", "b")
		got := f.getRecord("a/long")
		f.require(got.Expires.IsZero() && got.Version == version && string(got.Value) == "a/long", "a persisted record is %+v", got)
		f.require(!f.getRecord("b").Expires.IsZero(), "a record outside the prefix lost its expiry")
	},
	"Scan": func(f *fixture) {
		keys := []string{"a", "b", "b\x00", "b/1", "b/10", "b/2", "b\x7f", "b\x80", "b\xff", "b\xff\xff", "c"}
		reversed := slices.Clone(keys)
		slices.Reverse(reversed)
		f.commit(queues.Commit{Sets: newRecords(reversed...)})
		for scan, expected := range map[queues.ScanRequest][]string{
			{Limit: 99}:                            keys,
			{Limit: 3}:                             keys[:3],
			{After: "b", Limit: 2}:                 keys[2:4],
			{Prefix: "b", Limit: 99}:               keys[1:10],
			{Prefix: "b", After: "a", Limit: 1}:    keys[1:2],
			{Prefix: "b", After: "b", Limit: 1}:    keys[2:3],
			{Prefix: "b/", After: "b/1", Limit: 9}: keys[4:6],
			{Prefix: "b", After: "c", Limit: 9}:    nil,
			{Prefix: "b\xff", Limit: 9}:            keys[8:10],
			{Prefix: "?", Limit: 9}:                nil,
		} {
			f.requireRecordKeys(f.scan(scan), expected...)
		}
	},
}

// newRecords returns records whose values are their keys.
func newRecords(keys ...string) []queues.Record {
	all := make([]queues.Record, len(keys))
	for i, key := range keys {
		all[i] = queues.Record{Key: key, Value: []byte(key)}
	}
	return all
}

func (f *fixture) getRecords(keys ...string) []queues.Record {
	f.Helper()
	got, err := f.store.Get(f.t.Context(), f.tenant, keys...)
	f.requireNoError(err)
	f.requireRecordKeys(got, keys...)
	return got
}

func (f *fixture) getRecord(key string) queues.Record {
	f.Helper()
	return f.getRecords(key)[0]
}

func (f *fixture) scan(scan queues.ScanRequest) []queues.Record {
	f.Helper()
	got, err := f.store.Scan(f.t.Context(), f.tenant, scan)
	f.requireNoError(err)
	return got
}

// requireStoredKeys requires that the keys under prefix are exactly expected.
func (f *fixture) requireStoredKeys(prefix string, expected ...string) {
	f.Helper()
	f.requireRecordKeys(f.scan(queues.ScanRequest{Prefix: prefix, Limit: len(expected) + 10}), slices.Sorted(slices.Values(expected))...)
}

func (f *fixture) requireRecordKeys(got []queues.Record, expected ...string) {
	f.Helper()
	keys := make([]string, len(got))
	for i, record := range got {
		keys[i] = record.Key
	}
	f.require(slices.Equal(keys, expected), "keys: got %q, expected %q", keys, expected)
}
