"""The chosen pictures as VL images, and the report as an Encapsulated PDF."""

import io
import re
from dataclasses import astuple

from PIL import Image
from pydicom import Dataset, FileMetaDataset, encaps, uid

from endoscore.edge.programs.codes import Code
from endoscore.edge.programs.observations import Figure
from endoscore.edge.records.report import Report
from endoscore.edge.store.patients import Patient
from endoscore.errors import ReviewError

SCHEMES = {"snomed": "SCT", "loinc": "LN", "project": "99ENDOSCORE"}
IMPLEMENTATION = uid.UID("2.25.139542086215417603912460318557702114801")
MAX_LETTERS = 64
FIRST_FIELDS = 9  # of a patient, which are in every UID


def _text(text: str) -> str:
    """A backslash would split the value in two."""
    return re.sub(r"[\\\x00-\x1f]", " ", text)[:MAX_LETTERS]


def _name(typed: str) -> str:
    """ "Family, Given" has its two parts. Any other order is unknown, and is not guessed."""
    family, _, given = re.sub("[=^]", " ", typed).partition(",")
    return _text(f"{family.strip()}^{given.strip()}") if typed else ""


def _coded(code: Code) -> list[Dataset]:
    item = Dataset()
    item.CodeValue = code.code
    item.CodingSchemeDesignator = SCHEMES[code.system]
    item.CodeMeaning = code.display
    return [item]


def _date_and_time(stamp: str) -> tuple[str, str]:
    return stamp[:10].replace("-", ""), stamp[11:19].replace(":", "")


def _request_attributes(patient: Patient) -> list[Dataset]:
    """The archive matches these with its order. One that is unknown is left out."""
    copied = {
        "RequestedProcedureID": patient.request,
        "RequestedProcedureDescription": patient.requested_as,
        "ScheduledProcedureStepID": patient.step,
        "ScheduledProcedureStepDescription": patient.booked_as,
        "AccessionNumber": patient.accession,
        "StudyInstanceUID": patient.study,
    }
    item = Dataset()
    for keyword, value in copied.items():
        if value:
            setattr(item, keyword, _text(value))
    return [item]


def _patient_in_uids(patient: Patient) -> tuple[str, ...]:
    """A patient who was stored without the later fields keeps the UIDs that were sent."""
    fields = astuple(patient)
    has_later_fields = patient.issuer or patient.step or patient.requested_as
    return fields if has_later_fields else fields[:FIRST_FIELDS]


def _object(report: Report, kind: uid.UID, syntax: uid.UID, *identity: object) -> Dataset:
    """Whatever is in an object is in its UID: an archive keeps the first copy under a UID."""
    patient = report.patient
    made = Dataset()
    if _text(patient.number) != patient.number:
        raise ReviewError("DICOM cannot hold that patient number. Correct it.")

    def unique(*parts: object) -> uid.UID:
        identifier = report.identifier(_patient_in_uids(patient), report.performed, *parts)
        return uid.UID(f"2.25.{identifier.int}")

    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = syntax
    made.file_meta.ImplementationClassUID = IMPLEMENTATION
    made.file_meta.ImplementationVersionName = "ENDOSCORE"
    made.SpecificCharacterSet = "ISO_IR 192"
    made.SOPClassUID = kind
    made.SOPInstanceUID = unique(kind, *identity)
    made.StudyInstanceUID = patient.study or unique()
    made.SeriesInstanceUID = unique(kind)
    made.PatientName = patient.dicom_name or _name(patient.name)
    made.PatientID = patient.number
    if patient.issuer:
        made.IssuerOfPatientID = _text(patient.issuer)
    made.PatientBirthDate = patient.born.replace("-", "")
    made.PatientSex = patient.sex
    made.AccessionNumber = patient.accession
    made.StudyID = patient.request
    if patient.request or patient.step:
        made.RequestAttributesSequence = _request_attributes(patient)
    made.ReferringPhysicianName = patient.referrer
    made.StudyDate, made.StudyTime = made.ContentDate, made.ContentTime = _date_and_time(
        report.performed
    )
    made.StudyDescription = report.examination.procedure.display
    made.Manufacturer = "endoscore"
    made.SoftwareVersions = report.software
    if report.institution:
        made.InstitutionName = _text(report.institution)
    return made


def _image(report: Report, figure: Figure, number: int) -> Dataset:
    is_photograph = not report.examination.is_endoscopy
    jpeg = report.jpeg(figure)
    kind = uid.VLPhotographicImageStorage if is_photograph else uid.VLEndoscopicImageStorage
    made = _object(report, kind, uid.JPEGBaseline8Bit, figure.path.name, figure.body_site)
    made.Modality = "XC" if is_photograph else "ES"
    made.SeriesNumber = 1
    made.InstanceNumber = number
    made.ImageType = ["ORIGINAL", "PRIMARY"]
    made.BurnedInAnnotation = "NO"
    made.PatientOrientation = ""
    made.AcquisitionContextSequence = []
    made.AnatomicRegionSequence = _coded(report.examination.region)
    if figure.body_site:
        made.PrimaryAnatomicStructureSequence = _coded(figure.body_site)
    if is_photograph:
        made.Laterality = ""
    made.Columns, made.Rows = Image.open(io.BytesIO(jpeg)).size
    made.SamplesPerPixel = 3
    made.PhotometricInterpretation = "YBR_FULL_422"
    made.PlanarConfiguration = 0
    made.BitsAllocated = 8
    made.BitsStored = 8
    made.HighBit = 7
    made.PixelRepresentation = 0
    made.LossyImageCompression = "01"
    made.LossyImageCompressionMethod = "ISO_10918_1"
    made.add_new("PixelData", "OB", encaps.encapsulate([jpeg]))
    made["PixelData"].is_undefined_length = True
    return made


def _document(report: Report, pdf: bytes) -> Dataset:
    made = _object(report, uid.EncapsulatedPDFStorage, uid.ExplicitVRLittleEndian, report.revision)
    made.Modality = "DOC"
    made.SeriesNumber = 2
    made.ConversionType = "WSD"
    made.InstanceNumber = int(report.revision) if report.signed else 0
    made.BurnedInAnnotation = "YES"
    made.AcquisitionDateTime = made.StudyDate + made.StudyTime
    made.DocumentTitle = f"{report.examination.procedure.display} report ({report.status})"
    made.ConceptNameCodeSequence = _coded(report.examination.report)
    made.VerificationFlag = "VERIFIED" if report.signed else "UNVERIFIED"
    made.MIMETypeOfEncapsulatedDocument = "application/pdf"
    made.EncapsulatedDocumentLength = len(pdf)
    made.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    return made


def objects_of(report: Report, pdf: bytes) -> list[Dataset]:
    once_each = {figure.path: figure for figure in report.figures}.values()  # lesions share frames
    images = (_image(report, figure, number) for number, figure in enumerate(once_each, 1))
    return [*images, _document(report, pdf)]


def encoded(made: Dataset) -> bytes:
    made.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()
