"""Slice and 3D views with Slicer's real displayable managers. They need OpenGL only to be rendered."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from Testing.host.pythonqt import StandIn

VIEW_PIXELS = 420


class View:
    def __init__(self, node, factory, managers, style):
        self.node, self.style = node, style
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(VIEW_PIXELS, VIEW_PIXELS)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        for manager in managers:
            if not factory.IsDisplayableManagerRegistered(manager):
                factory.RegisterDisplayableManager(manager)
        self.managers = factory.InstantiateDisplayableManagers(self.renderer)
        self.managers.SetMRMLDisplayableNode(node)
        style.SetDisplayableManagers(self.managers)
        style.SetInteractor(self.interactor)

    def picture(self):
        self.window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self.window)
        grabber.ReadFrontBufferOff()
        grabber.Update()
        pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(VIEW_PIXELS, VIEW_PIXELS, 3)[::-1].copy()


class SliceView(View):
    def __init__(self, name, orientation, application_logic):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.orientation = orientation
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(application_logic)
        style = slicer.vtkMRMLSliceViewInteractorStyle()
        node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")
        self.logic.SetSliceNode(node)
        style.SetSliceLogic(self.logic)
        managers = ("Crosshair", "ModelSlice", "Markups")
        managers = [*(f"vtkMRML{name}DisplayableManager" for name in managers)]
        super().__init__(node, factory, [*managers, "vtkMRMLSegmentationsDisplayableManager2D"], style)
        self._image = vtk.vtkActor2D()
        self._image.SetMapper(vtk.vtkImageMapper())
        self._image.GetMapper().SetColorWindow(255)
        self._image.GetMapper().SetColorLevel(127.5)
        self._image.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self._image)
        self.widget = qMRMLSliceWidget(self)
        self.reset()

    def reset(self):
        self.node.SetOrientation(self.orientation)
        self.node.SetMappedInLayout(True)
        self.node.SetDimensions(VIEW_PIXELS, VIEW_PIXELS, 1)
        self.node.SetFieldOfView(250, 250, 1)

    def picture(self):
        connection = self.logic.GetImageDataConnection()
        self._image.GetMapper().SetInputConnection(connection)
        self._image.SetVisibility(connection is not None)
        return super().picture()

    def zoom(self, center_ras, width_mm):
        self.node.SetFieldOfView(width_mm, width_mm, self.node.GetFieldOfView()[2])
        self.node.JumpSliceByCentering(*center_ras)

    def send(self, event, point_ras):
        """A mouse event at the pixel nearest to a point."""
        xy_from_ras = np.linalg.inv(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()))
        x, y = np.rint(xy_from_ras @ [*point_ras, 1])[:2].astype(int).tolist()
        self.interactor.SetEventInformation(x, y)
        self.interactor.InvokeEvent(event)


class ThreeDView(View):
    def __init__(self, application_logic):
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(application_logic)
        managers = [f"vtkMRML{name}DisplayableManager" for name in ("Camera", "Model", "Markups")]
        managers.append("vtkMRMLSegmentationsDisplayableManager3D")
        node = slicer.mrmlScene.GetSingletonNode("1", "vtkMRMLViewNode")
        self.logic.SetName("1")
        super().__init__(node, factory, managers, slicer.vtkMRMLThreeDViewInteractorStyle())
        self.renderer.SetBackground(0.45, 0.47, 0.65)


class qMRMLSliceWidget(StandIn):
    def __init__(self, view):
        self._view = view

    def mrmlSliceNode(self):
        return self._view.node


class qSlicerLayoutManager(StandIn):
    def __init__(self, slice_views):
        self._logics = vtk.vtkCollection()
        for view in slice_views:
            self._logics.AddItem(view.logic)

    def mrmlSliceLogics(self):
        return self._logics
