use super::summarise;
use sluice_guest::testing::Test;

const BATCH: &str = include_str!("../batch.json");

#[test]
fn summarises_each_sensor() {
    let outcome = Test::new(BATCH).run(summarise);
    assert_eq!(outcome.text(), include_str!("../summary.json").trim_end());
    assert_eq!(outcome.edges, ["success"]);
}

#[test]
fn raises_alarm_only_above_limit() {
    let run = |limit| Test::new(BATCH).config("limit.celsius", limit).run(summarise);
    assert!(run("8").took("alarm"));
    assert!(!run("9.25").took("alarm"));
    assert!(run("8,5").error.unwrap().to_string().contains("limit.celsius"));
}

#[test]
fn preserves_escaped_text() {
    let batch = r#"{"device": "é\u00e9\ud83d\ude00\/\n\"", "readings": [], "other": [{"a": null}, true, -1.5e+3]}"#;
    assert_eq!(Test::new(batch).run(summarise).text(), r#"{"device":"éé😀/\u000a\u0022","sensors":{}}"#);
}

#[test]
fn reports_cause_of_invalid_batch() {
    let deep = format!(r#"{{"other":{}"#, "[".repeat(100_000));
    for (batch, expected) in [
        ("", "expected { at byte 0"),
        (r#"{"readings":[]}"#, "no device"),
        (r#"{"device":"a","readings":[]} x"#, "the end of the document"),
        (r#"{"device":"a",}"#, "expected \" at byte 14"),
        (r#"{"device":"a"#, "the end of the string"),
        (r#"{"device":"\ud83d"}"#, "surrogate pair"),
        (r#"{"device":"\u00é"}"#, "an escape"),
        (r#"{"readings":[{"value":1.}]}"#, "a number at byte 22"),
        (r#"{"readings":[{"value":01}]}"#, "expected } at byte 23"),
        (r#"{"readings":[{"sensor":"a","value":1e999}]}"#, "needs a value"),
        (&deep, "levels of nesting"),
    ] {
        let error = Test::new(batch).run(summarise).error.expect(expected).to_string();
        assert!(error.contains(expected), "got {error:?}, expected it to contain {expected:?}");
    }
}
