-- Shared part: the tag index. Each tag has a sorted set of ids, since an insertion into one large set takes twice as
-- long. Each id block has a hash from a slot to its entry's tags, from which they are deleted.

local TAG_SIZE = 8

-- packed has a tag and a slot of block for each tag to add. Those of one slot must be adjacent.
local function addTags(block, packed)
  local prefix, fields, count = taggedKey(''), {}, 0
  for at = 1, #packed, TAG_SIZE + 1 do
    local tag, slot = sub(packed, at, at + TAG_SIZE - 1), byte(packed, at + TAG_SIZE)
    if fields[count - 1] == SLOT_TEXT[slot] then
      fields[count] = fields[count] .. tag
    else
      fields[count + 1], fields[count + 2], count = SLOT_TEXT[slot], tag, count + 2
    end
    call('ZADD', prefix .. tag, '0', block .. char(slot))
  end
  callInChunks(fields, 'HSET', tagsKey(block))
end

local function deleteTags(block, lo, hi)
  local key, hasTags = tagsKey(block), false
  for index, tags in ipairs(call('HMGET', key, unpack(SLOT_TEXT, lo, hi))) do
    for at = 1, tags and #tags or 0, TAG_SIZE do
      hasTags = true
      call('ZREM', taggedKey(sub(tags, at, at + TAG_SIZE - 1)), block .. char(lo + index - 1))
    end
  end
  if hasTags then call('HDEL', key, unpack(SLOT_TEXT, lo, hi)) end
end
