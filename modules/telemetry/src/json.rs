//! A pull parser for JSON, which allocates no tree.

use sluice_guest::{Error, Result};
use std::{borrow::Cow, fmt, fmt::Write, str::FromStr};

/// Bounds recursion, so that deeply nested input cannot overflow the stack.
const MAX_DEPTH: usize = 128;

pub struct Reader<'a> {
    text: &'a str,
    offset: usize,
    depth: usize,
}

/// Parses `document`, which must contain exactly one JSON value, with the function `value`.
pub fn parse<'a, T>(document: &'a [u8], value: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> Result<T> {
    let mut reader = Reader { text: std::str::from_utf8(document)?, offset: 0, depth: 0 };
    let value = value(&mut reader)?;
    match reader.peek() {
        None => Ok(value),
        Some(_) => Err(reader.create_error("the end of the document")),
    }
}

impl<'a> Reader<'a> {
    /// Calls `member` with each key. It must read or skip the value.
    pub fn read_object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Result) -> Result {
        self.read_sequence(b'{', b'}', |reader| {
            let key = reader.read_string()?;
            reader.require(b':')?;
            member(reader, &key)
        })
    }

    pub fn read_array<T>(&mut self, mut element: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        self.read_sequence(b'[', b']', |reader| element(reader).map(|value| elements.push(value)))?;
        Ok(elements)
    }

    /// Borrows from the document unless the string has an escape.
    pub fn read_string(&mut self) -> Result<Cow<'a, str>> {
        self.require(b'"')?;
        let mut string = Cow::Borrowed(self.read_unescaped());
        while !self.consume(b'"') {
            if !self.consume(b'\\') {
                return Err(self.create_error("the end of the string"));
            }
            string.to_mut().push(self.read_escape()?);
            string.to_mut().push_str(self.read_unescaped());
        }
        Ok(string)
    }

    pub fn read_number<T: FromStr>(&mut self) -> Result<T> {
        self.peek();
        let start = self.offset;
        self.consume(b'-');
        let mut valid = self.consume(b'0') || self.skip_digits();
        if self.consume(b'.') {
            valid &= self.skip_digits();
        }
        if self.consume(b'e') || self.consume(b'E') {
            let _ = self.consume(b'+') || self.consume(b'-');
            valid &= self.skip_digits();
        }
        self.text[start..self.offset].parse().ok().filter(|_| valid).ok_or_else(|| {
            self.offset = start;
            self.create_error("a number")
        })
    }

    pub fn skip_value(&mut self) -> Result {
        match self.peek() {
            Some(b'{') => self.read_object(|reader, _| reader.skip_value()),
            Some(b'[') => self.read_array(Self::skip_value).map(drop),
            Some(b'"') => self.read_string().map(drop),
            Some(b'-' | b'0'..=b'9') => self.read_number::<f64>().map(drop),
            _ => {
                let keyword =
                    ["true", "false", "null"].into_iter().find(|keyword| self.text[self.offset..].starts_with(keyword));
                self.offset += keyword.ok_or_else(|| self.create_error("a value"))?.len();
                Ok(())
            }
        }
    }

    fn read_sequence(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Result) -> Result {
        self.require(open)?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.create_error(format_args!("at most {MAX_DEPTH} levels of nesting")));
        }
        if self.peek() != Some(close) {
            item(self)?;
            while self.peek() == Some(b',') {
                self.offset += 1;
                item(self)?;
            }
        }
        self.depth -= 1;
        self.require(close)
    }

    fn read_escape(&mut self) -> Result<char> {
        for (letter, decoded) in b"\"\\/bfnrt".iter().zip("\"\\/\x08\x0c\n\r\t".chars()) {
            if self.consume(*letter) {
                return Ok(decoded);
            }
        }
        let first = self.read_code_unit()?;
        let second = if (0xD800..0xDC00).contains(&first) && self.consume(b'\\') { self.read_code_unit()? } else { 0 };
        let decoded = char::decode_utf16([first, second]).next().and_then(Result::ok);
        decoded.ok_or_else(|| self.create_error("a whole surrogate pair"))
    }

    fn read_code_unit(&mut self) -> Result<u16> {
        let hex = self.text.get(self.offset..self.offset + 5).and_then(|escape| escape.strip_prefix('u'));
        let unit = hex.filter(|hex| !hex.starts_with('+')).and_then(|hex| u16::from_str_radix(hex, 16).ok());
        let unit = unit.ok_or_else(|| self.create_error("an escape"))?;
        self.offset += 5;
        Ok(unit)
    }

    fn read_unescaped(&mut self) -> &'a str {
        let start = self.offset;
        self.skip_while(|byte| !needs_escape(byte));
        &self.text[start..self.offset]
    }

    fn skip_digits(&mut self) -> bool {
        self.skip_while(|byte| byte.is_ascii_digit()) > 0
    }

    fn skip_while(&mut self, accept: impl Fn(u8) -> bool) -> usize {
        let count = self.text.as_bytes()[self.offset..].iter().take_while(|&&byte| accept(byte)).count();
        self.offset += count;
        count
    }

    /// Skips whitespace, and returns the next byte without consuming it.
    fn peek(&mut self) -> Option<u8> {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n'));
        self.text.as_bytes().get(self.offset).copied()
    }

    /// Advances past `byte` if it is next, and returns whether it was.
    fn consume(&mut self, byte: u8) -> bool {
        let found = self.text.as_bytes().get(self.offset) == Some(&byte);
        self.offset += usize::from(found);
        found
    }

    fn require(&mut self, byte: u8) -> Result {
        self.peek();
        if self.consume(byte) { Ok(()) } else { Err(self.create_error(char::from(byte))) }
    }

    #[cold]
    fn create_error(&self, expectation: impl fmt::Display) -> Error {
        Error::new(format_args!("expected {expectation} at byte {} of the JSON", self.offset))
    }
}

fn needs_escape(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\' | ..b' ')
}

/// Displays text as a JSON string.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some(offset) = rest.bytes().position(needs_escape) {
            write!(f, "{}\\u{:04x}", &rest[..offset], rest.as_bytes()[offset])?;
            rest = &rest[offset + 1..];
        }
        f.write_str(rest)?;
        f.write_char('"')
    }
}
