-- Shared part: reads segments, and encodes runs as rows of a reply.

-- A segment's fields are span, bodies, key and added, in this order.
local SPAN, BODIES, KEY, ADDED = 2, 4, 6, 8
local MIN_FETCH_BYTES = 4096

local function getSegmentSpan(found) return found and #found[2] == ADDED and #found[2][SPAN] == 17 and found[2][SPAN] end

local function containsRun(fields, run)
  if not fields or #fields ~= ADDED or not tonumber(fields[ADDED]) then return false end
  local size = run.hasBodiesKey == 1 and call('STRLEN', bodiesKey(formatInt(run.segment))) or #fields[BODIES]
  return size >= getBodyOffset(run, run.hi + 1)
end

-- Returns the fields of run's segment, or nil if it was deleted or is malformed.
local function readSegment(run)
  local id = formatInt(run.segment)
  local found = call('XRANGE', queueKey('data', run.queue), id, id, 'COUNT', '1')[1]
  if found and containsRun(found[2], run) then return found[2] end
end

local function readBodies(run, fields)
  local from, to = getBodyOffset(run, run.lo), getBodyOffset(run, run.hi + 1)
  if to == from then return '' end
  if run.hasBodiesKey == 1 then return call('GETRANGE', bodiesKey(formatInt(run.segment)), formatInt(from), formatInt(to - 1)) end
  if to - from == #fields[BODIES] then return fields[BODIES] end
  return sub(fields[BODIES], from + 1, to)
end

-- A row is {header, bodies, key, metadata}. The header is the span, priority, added, not-before and attached
-- bytes, and then the offsets. If canFetch is true and the bodies justify a round trip, bodies is empty and a
-- fifth element is the key that holds them.
local function encodeRow(run, fields, canFetch)
  local header = encodeSpan(run) .. pack('>BI8I8I8', run.priority, tonumber(fields[ADDED]),
    run.state == DELAYED and run.stateValue or 0, run.attachedBytes) .. run.offsets
  local metadata = run.hasMetadata == 1 and call('HGET', tenantKey('notes'), firstID(run)) or ''
  if canFetch and run.hasBodiesKey == 1 and run.hi > run.lo and countBodyBytes(run, run.lo, run.hi) >= MIN_FETCH_BYTES then
    return { header, '', fields[KEY], metadata, bodiesKey(formatInt(run.segment)) }
  end
  return { header, readBodies(run, fields), fields[KEY], metadata }
end
