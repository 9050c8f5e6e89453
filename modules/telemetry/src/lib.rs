//! Summarises a device's batch of sensor readings, and raises an alarm for a reading above its limit.

mod json;
#[cfg(test)]
mod tests;

use json::{Quoted, Reader};
use sluice_guest::{Context, Result};
use std::{borrow::Cow, collections::BTreeMap, fmt::Write};

sluice_guest::export!(process: summarise);

struct Batch<'a> {
    device: Cow<'a, str>,
    readings: Vec<Reading<'a>>,
}

struct Reading<'a> {
    sensor: Cow<'a, str>,
    value: f64,
}

struct Summary {
    count: u32,
    min: f64,
    max: f64,
    sum: f64,
}

/// Bounds the magnitude of a reading, so that no sum overflows.
const MAX_VALUE: f64 = 1e15;

fn summarise(c: &mut Context) -> Result {
    let document = c.document();
    let batch = json::parse(&document, read_batch)?;

    let mut sensors = BTreeMap::new();
    for &Reading { ref sensor, value } in &batch.readings {
        let summary = sensors.entry(&**sensor).or_insert(Summary { count: 0, min: value, max: value, sum: 0.0 });
        summary.count += 1;
        summary.min = summary.min.min(value);
        summary.max = summary.max.max(value);
        summary.sum += value;
    }

    let mut out = format!(r#"{{"device":{},"sensors":{{"#, Quoted(&batch.device));
    for (i, (sensor, Summary { count, min, max, sum })) in sensors.into_iter().enumerate() {
        let mean = (sum / f64::from(count) * 1000.0).round() / 1000.0;
        let alarm = read_limit(c, sensor)?.is_some_and(|limit| max > limit);
        if alarm {
            c.set_edge("alarm");
        }
        let (comma, sensor) = (if i == 0 { "" } else { "," }, Quoted(sensor));
        write!(out, r#"{comma}{sensor}:{{"count":{count},"min":{min},"max":{max},"mean":{mean},"alarm":{alarm}}}"#)?;
    }
    c.set_document(out + "}}");
    c.set_content_type("application/json");
    Ok(())
}

fn read_limit(c: &mut Context, sensor: &str) -> Result<Option<f64>> {
    let name = ["limit.", sensor].concat();
    let parse =
        |text: String| text.parse().map_err(|_| format!("config {name} is {text:?}: set it to a number").into());
    c.config(&name).map(parse).transpose()
}

fn read_batch<'a>(reader: &mut Reader<'a>) -> Result<Batch<'a>> {
    let (mut device, mut readings) = (None, None);
    reader.read_object(|reader, key| {
        match key {
            "device" => device = Some(reader.read_string()?),
            "readings" => readings = Some(reader.read_array(read_reading)?),
            _ => reader.skip_value()?,
        }
        Ok(())
    })?;
    Ok(Batch {
        device: device.ok_or("the batch has no device")?,
        readings: readings.ok_or("the batch has no readings")?,
    })
}

fn read_reading<'a>(reader: &mut Reader<'a>) -> Result<Reading<'a>> {
    let (mut sensor, mut value) = (None, None::<f64>);
    reader.read_object(|reader, key| {
        match key {
            "sensor" => sensor = Some(reader.read_string()?),
            "value" => value = Some(reader.read_number()?),
            _ => reader.skip_value()?,
        }
        Ok(())
    })?;
    let sensor = sensor.ok_or("a reading has no sensor")?;
    match value {
        Some(value) if value.abs() <= MAX_VALUE => Ok(Reading { sensor, value }),
        _ => Err(format!("a reading of {sensor:?} needs a value between -{MAX_VALUE:e} and {MAX_VALUE:e}").into()),
    }
}
