//! A job outlives an upgrade, so a record of every released format must open whole.

use serde_json::Value;

/// Later releases may add fields, but keep every one that was stored.
fn assert_kept(stored: &Value, read: &Value) {
    match stored {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_kept(value, &read[name])),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_kept(item, &read[index]))
        }
        _ => assert_eq!(stored, read),
    }
}

#[test]
fn format_1() {
    let json = include_bytes!("format-1.json");
    let record = record::spool::parse(json).unwrap();
    assert_eq!(record.trace.as_ref().unwrap().failures[0].line, 4);
    assert_kept(&serde_json::from_slice(json).unwrap(), &serde_json::to_value(record).unwrap());
}
