-- Lists part of a queue, in the reverse order of its stream.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the queue
-- ARGV[2]  the segment to start at, or 0 for the last
-- ARGV[3]  the slot of that segment before which to start
-- ARGV[4]  the maximum number of entries
-- ARGV[5]  the body bytes at which to stop
--
-- Result: {1 if there are more entries or else 0, then for each run its segment and its row}.

function operations.reverse()
  local queue, endSegment, endSlot = getQueue(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
  local entriesLeft, bytesLeft = tonumber(ARGV[4]), tonumber(ARGV[5])
  local result, from = { 0 }, endSegment == 0 and '+' or ARGV[2]
  while true do
    local found = call('XREVRANGE', queueKey('data', queue), from, '-', 'COUNT', '1')[1]
    if not found then return result end
    local segment, fields = tonumber(string.match(found[1], '^%d+')), found[2]
    local runs = getSegmentSpan(found) and findRuns(fields[SPAN]) or {}
    for i = #runs, 1, -1 do
      local run = runs[i]
      local hi = segment == endSegment and min(run.hi, endSlot - 1) or run.hi
      if run.segment == segment and hi >= run.lo and containsRun(fields, run) then
        if entriesLeft > 0 and bytesLeft > 0 then
          local part = sliceRun(run, hi - entriesLeft + 1, hi)
          result[#result + 1] = segment
          result[#result + 1] = encodeRow(part, fields)
          entriesLeft, bytesLeft = entriesLeft - (hi - part.lo + 1), bytesLeft - countBodyBytes(part, part.lo, hi)
          hi = part.lo - 1
        end
        if hi >= run.lo then
          result[1] = 1
          return result
        end
      end
    end
    from = '(' .. found[1]
  end
end
