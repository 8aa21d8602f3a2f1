//! The files of times and values that the detector reads.

use hivewright_supervisor::detect::read_series;

fn read(text: &str) -> Result<Vec<(i64, f64)>, String> {
    let points = read_series("cpu.csv", text.as_bytes()).map_err(|error| error.0)?;
    Ok(points.iter().map(|point| (point.at.as_second(), point.value)).collect())
}

/// 2024-03-31 14:05 UTC.
const MOMENT: i64 = 1_711_893_900;

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let a = "2024-03-31 14:05:00";
    let b = "2024-03-31 14:10:00";
    for text in [
        format!("timestamp,value\n{a},1.5\n{b},1200.25\n"),
        format!("\u{feff}Timestamp , VALUE\r\n\r\n{a}, 1.5\r\n,\r\n{b},\"1,200.25\"\r\n"),
        format!("timestamp;value\n{a};1,5\n{b};1.200,25\n"),
        format!("CPU load\n\ntimestamp\tvalue\n{a}\t1,5\n{b}\t1\u{a0}200,25"),
        format!("CPU, percent\ntimestamp;value\n{a};1,5\n{b};1200,25\n"),
        format!("Host,web-1\ntimestamp,value\n{a},1.5\ntimestamp,value\n{b},1200.25\n"),
        format!(",value,host,timestamp\n0,1.5,web,{a}\n1,1.20025e3,web,{b}\n"),
        format!("When,CPU\n{a},1.5%\n{b},1200.25%\n"),
        format!("수집,서버,값,시간\n1,a,１.５,{a}\n2,a,1'200.25,{b}\n"),
        format!("cpu,time\n1.5,{MOMENT}\n1200.25,{}\n", MOMENT + 300),
        format!("{a},1.5\n{b},1200.25\n"),
        format!("{a};1,5\n{b};1200,25\n"),
    ] {
        assert_eq!(read(&text), Ok(vec![(MOMENT, 1.5), (MOMENT + 300, 1200.25)]), "{text}");
    }
}

#[test]
fn times_may_be_spelled_in_many_ways_and_are_kept_as_written() {
    for stamp in [
        "2024-03-31T14:05:00Z",
        "2024-03-31 16:05:00.000+02:00",
        "2024-03-31 14:05:00 UTC",
        "2024/3/31 14:05",
        "31.03.2024 14:05",
        "31/03/2024 14:05:00",
        "3/31/24 2:05\u{202f}PM",
        "31-Mar-24 14:05",
        "March 31, 2024, 2:05 pm",
        "Sun, 31 Mar 2024 09:05:00 -0500",
        "2024年3月31日 14:05",
        "24年3月31日 星期日 下午2时05分",
        "2024. 3. 31. 오후 2:05:00",
        "2024년 3월 31일 14시 05분",
        "31st March 2024 14:05",
        "45382.586806",
        "45382,586806",
        "202403311405",
        "20240331140500",
        "1711893900",
        "1711893900.0",
        "1711893900000",
        "1711893900000000000",
    ] {
        let points = read_series("cpu.csv", format!("timestamp,value\n\"{stamp}\",1\n").as_bytes()).unwrap();
        assert_eq!((points[0].timestamp.as_str(), points[0].at.as_second()), (stamp, MOMENT));
    }
    assert_eq!(read("date,value\n20240331,1"), read("date,value\n2024-03-31,1"));
}

#[test]
fn one_row_settles_the_order_of_day_and_month_for_all() {
    let clean = read("timestamp,value\n2024-03-01,1\n2024-03-13,2").unwrap();
    assert_eq!(read("timestamp,value\n1/3/2024,1\n13/3/2024,2").unwrap(), clean);
    assert_eq!(read("timestamp,value\n3/1/2024,1\n3/13/2024,2").unwrap(), clean);
}

#[test]
fn negative_values_may_be_written_as_accountants_do() {
    let points = read("timestamp,value\n1,(1.5)\n2,2.5-\n3,−3").unwrap();
    assert_eq!(points, [(1, -1.5), (2, -2.5), (3, -3.0)]);
}

#[test]
fn a_row_with_no_value_is_kept_as_missing() {
    let points = read("timestamp,value\n1,\n2,N/A\n3,#DIV/0!\n4,7").unwrap();
    assert_eq!(points.iter().map(|(_, value)| value.is_nan()).collect::<Vec<_>>(), [true, true, true, false]);
}

#[test]
fn a_file_that_cannot_be_read_for_certain_says_why() {
    for (text, cause) in [
        ("", "is empty"),
        ("timestamp,value\n", "has no values"),
        ("a,b,c\n1,2,3", "found: a, b, c"),
        ("timestamp,value,Value\n1,2,3", "more than one column"),
        ("timestamp,value\n1,2\n2,high", "data row 2: \"high\" is not a number"),
        ("timestamp;value\n1;2,5\n2;2.5", "data row 2: \"2.5\" is not a number"),
        ("timestamp,value\n2024-02-29,2\n2024-02-30,3", "data row 2: \"2024-02-30\" is not a time"),
        ("timestamp,value\n1/3/2024,1\n2/3/2024,2", "the day or the month first"),
        ("timestamp,value\n1,\"1,200\"\n2,900", "decimals or thousands"),
        ("timestamp;value\n1;1.200\n2;900", "decimals or thousands"),
        ("timestamp,value\n24.03.10,1\n24.03.11,2", "the year first or last"),
        ("timestamp,value\n45382,1\n2024-04-01,2", "data row 2: \"2024-04-01\" is not a time"),
        ("timestamp,value\n1.71189E+12,1", "lost digits"),
        ("timestamp,value\n1,10²", "is not a number"),
        ("timestamp,value\n3,1\n2,1\n1,1", "newest row first"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.starts_with("cpu.csv") && error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let error = read_series("cpu.csv", &vec![b'1'; (64 << 20) + 1]).unwrap_err();
    assert!(error.0.contains("larger than 64 MiB"), "{error}");
}
