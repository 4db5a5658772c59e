"""A Report in protobuf's JSON form."""

from google.protobuf import json_format
from google.protobuf.message import Message

from cilia.v1.report_pb2 import Report


def to_json(report: Message) -> str:
    """With the proto's field names. Zeros and empty lists are printed; absent values are not."""
    return json_format.MessageToJson(
        report, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def from_json(content: bytes) -> Report:
    """Raises ValueError for anything else. Fields from a later version are passed over."""
    try:
        report = json_format.Parse(content, Report(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise ValueError("not a Report") from error
    if not report.format_version:
        raise ValueError("not a Report")
    return report
