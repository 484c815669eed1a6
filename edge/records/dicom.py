"""The chosen pictures as VL images, and the report as an Encapsulated PDF."""

import io
import re
from dataclasses import astuple

from PIL import Image
from pydicom import Dataset, FileMetaDataset, encaps, uid

from edge.programs.codes import Code
from edge.records.report import Figure, Report
from engines.errors import ReviewError

SCHEMES = {"snomed": "SCT", "loinc": "LN", "project": "99ENDOSCORE"}
IMPLEMENTATION = uid.UID("2.25.139542086215417603912460318557702114801")
MAX_LETTERS = 64


def _text(text: str) -> str:
    """A backslash would split the value in two."""
    return re.sub(r"[\\\x00-\x1f]", " ", text)[:MAX_LETTERS]


def _name(typed: str) -> str:
    """ "Family, Given" has its two parts. Any other order is unknown, and is not guessed."""
    family, _, given = re.sub("[=^]", " ", typed).partition(",")
    return _text(f"{family.strip()}^{given.strip()}") if typed else ""


def _coded(code: Code) -> list[Dataset]:
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = (
        code.code,
        SCHEMES[code.system],
        code.display,
    )
    return [item]


def _date_and_time(stamp: str) -> tuple[str, str]:
    return stamp[:10].replace("-", ""), stamp[11:19].replace(":", "")


def _object(report: Report, kind: uid.UID, syntax: uid.UID, *identity: object) -> Dataset:
    """Whatever is in an object is in its UID: an archive keeps the first copy under a UID."""
    patient, made = report.patient, Dataset()
    if _text(patient.number) != patient.number:
        raise ReviewError("DICOM cannot hold that patient number. Correct it.")

    def unique(*parts: object) -> uid.UID:
        return uid.UID(f"2.25.{report.identifier(astuple(patient), report.performed, *parts).int}")

    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID, made.file_meta.ImplementationClassUID = syntax, IMPLEMENTATION
    made.file_meta.ImplementationVersionName = "ENDOSCORE"
    made.SpecificCharacterSet = "ISO_IR 192"
    made.SOPClassUID, made.SOPInstanceUID = kind, unique(kind, *identity)
    made.StudyInstanceUID, made.SeriesInstanceUID = patient.study or unique(), unique(kind)
    made.PatientName, made.PatientID = patient.dicom_name or _name(patient.name), patient.number
    made.PatientBirthDate, made.PatientSex = patient.born.replace("-", ""), patient.sex
    made.AccessionNumber, made.StudyID = patient.accession, patient.request
    made.ReferringPhysicianName = patient.referrer
    made.StudyDate, made.StudyTime = made.ContentDate, made.ContentTime = _date_and_time(
        report.performed
    )
    made.StudyDescription = report.examination.procedure.display
    made.Manufacturer, made.SoftwareVersions = "endoscore", report.software
    if report.institution:
        made.InstitutionName = _text(report.institution)
    return made


def _image(report: Report, figure: Figure, number: int) -> Dataset:
    is_skin, jpeg = report.procedure.program == "skin", figure.path.read_bytes()
    kind = uid.VLPhotographicImageStorage if is_skin else uid.VLEndoscopicImageStorage
    made = _object(report, kind, uid.JPEGBaseline8Bit, figure.path.name, figure.site)
    made.Modality, made.SeriesNumber, made.InstanceNumber = "XC" if is_skin else "ES", 1, number
    made.ImageType, made.PatientOrientation = ["ORIGINAL", "PRIMARY"], ""
    made.AcquisitionContextSequence = []
    made.AnatomicRegionSequence = _coded(report.examination.region)
    if figure.site:
        made.PrimaryAnatomicStructureSequence = _coded(figure.site)
    if is_skin:
        made.Laterality = ""
    made.Columns, made.Rows = Image.open(io.BytesIO(jpeg)).size
    made.SamplesPerPixel, made.PhotometricInterpretation, made.PlanarConfiguration = (
        3,
        "YBR_FULL_422",
        0,
    )
    made.BitsAllocated, made.BitsStored, made.HighBit, made.PixelRepresentation = 8, 8, 7, 0
    made.LossyImageCompression, made.LossyImageCompressionMethod = "01", "ISO_10918_1"
    made.add_new("PixelData", "OB", encaps.encapsulate([jpeg]))
    made["PixelData"].is_undefined_length = True
    return made


def _document(report: Report, pdf: bytes) -> Dataset:
    made = _object(report, uid.EncapsulatedPDFStorage, uid.ExplicitVRLittleEndian, report.revision)
    made.Modality, made.SeriesNumber, made.ConversionType = "DOC", 2, "WSD"
    made.InstanceNumber = int(report.revision) if report.signed else 0
    made.BurnedInAnnotation, made.AcquisitionDateTime = "YES", made.StudyDate + made.StudyTime
    made.DocumentTitle = f"{report.examination.procedure.display} report ({report.status})"
    made.ConceptNameCodeSequence = _coded(report.examination.report)
    made.VerificationFlag = "VERIFIED" if report.signed else "UNVERIFIED"
    made.MIMETypeOfEncapsulatedDocument, made.EncapsulatedDocumentLength = (
        "application/pdf",
        len(pdf),
    )
    made.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    return made


def objects_of(report: Report, pdf: bytes) -> list[Dataset]:
    once_each = {figure.path: figure for figure in report.figures}.values()  # lesions share frames
    images = (_image(report, figure, number) for number, figure in enumerate(once_each, 1))
    return [*images, _document(report, pdf)]


def encoded(made: Dataset) -> bytes:
    made.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()
